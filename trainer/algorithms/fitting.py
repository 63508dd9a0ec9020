"""From ratings and hyperparameters to a model that can serve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import Interactions
from penchant.model.ensemble import Calibration, Ensemble, FactorTable
from penchant.model.fold_in import Prior, fold_in
from penchant.model.histories import UserHistories
from penchant.model.item_graph import ItemGraph
from penchant.model.kernels.vectors import aligned_zeros
from penchant.model.model import Model
from penchant.model.search import block_bounds
from penchant.trainer.algorithms import dwbmf, elfm_degdo
from penchant.trainer.algorithms.member import Member
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.options import Algorithm

# An algorithm is a module with `fit_member` and `shares`.
ALGORITHMS: dict[str, Any] = {Algorithm.DWBMF: dwbmf, Algorithm.ELFM_DEGDO: elfm_degdo}


@dataclass(frozen=True, slots=True)
class TrainingSet:
    """Interactions to learn from, and which of their ratings are held out for a check."""

    data: Interactions
    held_out: Mask
    sample: Sample

    @classmethod
    def of(cls, data: Interactions, held_out: Mask, bayesian: bool) -> "TrainingSet":
        return cls(data, held_out, Sample.of(data.ratings, held_out, bayesian))

    def part(self, whole: bool) -> Interactions:
        return self.data if whole else self.data.without(self.held_out)


def fit_member(
    training_set: TrainingSet, wholes: Sequence[bool], params: Hyperparameters, seed: int, index: int
) -> list[Member]:
    """Fit one member to the ratings that are not held out, to all of them, or to each in turn."""
    samples = [
        training_set.sample if whole else training_set.sample.take(~training_set.held_out) for whole in wholes
    ]
    random = np.random.default_rng([seed, index])
    return ALGORITHMS[params.algorithm].fit_member(samples, params, index, random)  # type: ignore[no-any-return]


def assemble(
    data: Interactions,
    sample: Sample,
    members: Sequence[Member],
    graph: ItemGraph,
    params: Hyperparameters,
    served: Interactions | None = None,
) -> Model:
    """Lay the members out by key. The error model is a guess from the scale until it is calibrated.

    `served` gives the users' histories, if those hold more than was learned from.
    """
    served = served or data

    def stacked(name: str) -> np.ndarray:
        return np.stack([getattr(member, name) for member in members])

    totals = np.bincount(data.ratings.items, minlength=data.item_count + 1).astype(np.int32)

    def by_item(name: str, default: Any) -> np.ndarray:
        return _by_key([getattr(member, name) for member in members], sample.item_keys, totals, default)

    factors = by_item("items", stacked("default_item"))
    items = FactorTable(
        factors, by_item("item_counts", 0), totals, by_item("item_precision_weights", 1).mean(axis=1)
    )
    noise = float(stacked("noise").mean())
    guess = max(noise * sample.spread**2, (sample.span / 8) ** 2)
    shares = ALGORITHMS[params.algorithm].shares(members)
    ensemble = Ensemble(
        items, shares, sample.centre, sample.spread, Calibration(guess, guess, guess, 0.0, 1.28)
    )
    prior = Prior(
        stacked("intercept"),
        stacked("slope"),
        by_item("implicit_factors", 0) if len(members[0].implicit_factors) else factors[:0],
        stacked("default_user"),
        members[0].min_ratings,
        stacked("precision"),
        by_item("item_variances", 0).mean(axis=1),
        stacked("item_covariance"),
        sample.centre,
        sample.spread,
        noise,
        float(params.patience),
    )
    histories = UserHistories.of(served)
    users = fold_in(ensemble, prior, histories.rated.offsets, histories.rated.columns, histories.rated.values)
    trained = users.totals[sample.user_keys] > 0
    for index, member in enumerate(members):
        users.counts[sample.user_keys, index] = member.user_counts
        if member.users is not None:
            users.factors[sample.user_keys[trained], index] = member.users[trained]
    return Model(ensemble, users, prior, graph, block_bounds(items, graph), histories, data.scale)


def _by_key(parts: Sequence[np.ndarray], keys: Keys, totals: Keys, default: Any) -> np.ndarray:
    """Return an array by key and then by member, with `default` for the keys that have no ratings."""
    laid = aligned_zeros(len(totals), len(parts), *parts[0].shape[1:])
    for index, part in enumerate(parts):
        laid[keys, index] = part
    laid[totals == 0] = default
    return laid
