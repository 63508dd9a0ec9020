"""What held-out ratings say about a model's predictions: their level, their slope and their error."""

from dataclasses import replace

import numpy as np

from penchant.arrays import Keys
from penchant.interactions import Interactions
from penchant.model.ensemble import Calibration, FactorTable, row_of, variance_terms
from penchant.model.kernels.vectors import kernel
from penchant.model.model import Model

COVERAGE = 0.8
# With fewer held-out ratings, the guess that a model starts with is the better one.
_LEAST = 50
# The line through the held-out ratings is drawn towards the identity with the weight of this many.
_LINE_PRIOR = 2000


def calibrate(model: Model, held_out: Interactions, adjust: bool) -> Model:
    """Fit the error model and, with `adjust`, a line from predictions to ratings."""
    if len(held_out) < _LEAST:
        return model
    ensemble, values = model.ensemble, held_out.values.astype(np.float64)
    if adjust:
        predicted = model.predict_many(held_out.users, held_out.items)[:, 0]
        middle, errors, weight = predicted.mean(), values - predicted, len(values) + _LINE_PRIOR
        slope = 1 + np.clip((predicted - middle) @ errors / (weight * predicted.var() + 1e-9), -0.5, 0.25)
        centre = middle + errors.sum() / weight + slope * (ensemble.centre - middle)
        ensemble = ensemble._replace(centre=float(centre), spread=float(slope * ensemble.spread))
    predicted = replace(model, ensemble=ensemble).predict_many(held_out.users, held_out.items)[:, 0]
    squares = np.square(values - predicted) + (4e-3 * model.prior.spread) ** 2
    terms = _terms(model.users, held_out.users, ensemble.items, held_out.items)
    coefficients = _fit_variance(terms, squares)
    z_score = np.quantile(np.sqrt(squares / (terms @ coefficients)), COVERAGE)
    calibration = Calibration(*coefficients.tolist(), z_score=float(z_score))  # type: ignore[misc]
    return replace(model, ensemble=ensemble._replace(calibration=calibration))


def calibrate_like(model: Model, checked: Model) -> Model:
    """Give a model the calibration of its twin that was fitted without the held-out ratings."""
    fitted = {name: getattr(checked.ensemble, name) for name in ("centre", "spread", "calibration")}
    return replace(model, ensemble=model.ensemble._replace(**fitted))


def _fit_variance(terms: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Maximise the normal likelihood by multiplicative steps, which keep every coefficient positive."""
    coefficients = squares.mean() / terms.mean(axis=0) / terms.shape[1]
    least = coefficients / 20
    for _ in range(40):
        precisions = 1 / (terms @ coefficients)
        coefficients = np.maximum(
            coefficients * ((squares * precisions**2) @ terms) / (precisions @ terms), least
        )
    return coefficients  # type: ignore[no-any-return]


@kernel
def _terms(user_table: FactorTable, users: Keys, item_table: FactorTable, items: Keys) -> np.ndarray:
    terms = np.empty((len(users), 4))
    for n in range(len(users)):
        one = variance_terms(
            user_table, row_of(user_table, users[n]), item_table, row_of(item_table, items[n])
        )
        terms[n, 0], terms[n, 1], terms[n, 2], terms[n, 3] = one
    return terms
