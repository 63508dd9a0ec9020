"""One fitted matrix factorisation, and gradient descent, which every kind of fit starts from or is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from penchant.arrays import Floats
from penchant.errors import PenchantError
from penchant.model.kernels.vectors import aligned_zeros, padded
from penchant.trainer.algorithms.kernels.random import random_state, shuffled
from penchant.trainer.algorithms.kernels.sgd import descend
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.workers import stop_if_abandoned

# The precision that holds a constant column still while a row is solved.
PINNED = 1e8
_ATTEMPTS = 8


@dataclass(frozen=True, slots=True)
class Member:
    """Arrays are by the sample's rows. The model's `Prior` explains the fields from `intercept` on."""

    users: Floats | None  # None where folding users in gives them as well or better
    items: Floats
    default_item: Floats
    user_counts: Floats
    item_counts: Floats
    item_precision_weights: Floats
    losses: list[float]  # the mean squared training error after each iteration
    intercept: Floats
    slope: Floats
    implicit_factors: Floats
    default_user: Floats
    min_ratings: float
    precision: Floats
    item_variances: Floats
    item_covariance: Floats
    noise: float


@dataclass(frozen=True, slots=True)
class Factors:
    """The users' or the items' rows, and which columns are learned (1) or constant (0)."""

    rows: Floats
    free: Floats


def initial_factors(
    sample: Sample, params: Hyperparameters, random: np.random.Generator
) -> tuple[Factors, Factors]:
    """Return small random factors for users and items.

    With biases, a user's row is (1, bias, factors) and an item's is (bias, 1, factors).
    """
    biases = 2 if params.bayesian else 0
    both = []
    for constant, count in enumerate((len(sample.user_keys), len(sample.item_keys))):
        rows = aligned_zeros(count, padded(biases + params.rank))
        rows[:, biases : biases + params.rank] = random.standard_normal((count, params.rank), np.float32)
        rows *= 0.03
        free = (np.arange(rows.shape[1]) < biases + params.rank).astype(np.float32)
        if biases:
            rows[:, constant], free[constant] = 1, 0
        both.append(Factors(rows, free))
    return both[0], both[1]


def descend_epochs(
    sample: Sample, users: Factors, items: Factors, params: Hyperparameters, random: np.random.Generator
) -> Iterator[float]:
    """Run SGD on the factors in place, and yield each epoch's mean squared error."""
    # Counts from a large draw hardly differ, so there each rating is visited once.
    counts = sample.counts if sample.counts.mean() < 4 else np.minimum(sample.counts, 1)
    order = shuffled(counts, random_state(random))
    stream = sample.users[order], sample.items[order], sample.values[order]
    rule = float(params.step), float(params.penalty), params.bayesian
    for _ in range(params.epochs):
        stop_if_abandoned()
        yield descend(users.rows, items.rows, *stream, *rule) / len(order)


def fit_by_descent(
    sample: Sample, params: Hyperparameters, random: np.random.Generator
) -> tuple[Factors, Factors, list[float]]:
    """Run SGD from a random start, and again with a smaller step for as long as it diverges."""
    limit = 100 * (1 + float(np.square(sample.values).mean()))
    for attempt in range(_ATTEMPTS):
        users, items = initial_factors(sample, params, random)
        losses = []
        for loss in descend_epochs(sample, users, items, params.but(step=params.step / 4**attempt), random):
            losses.append(loss)
            if not loss < limit:
                break
        if losses[-1] < limit and np.isfinite(users.rows).all() and np.isfinite(items.rows).all():
            return users, items, losses
    raise PenchantError(
        f"Training diverged at every step from {params.step:g} down. Set a smaller step or penalty."
    )


def plain_member(
    sample: Sample, users: Factors, items: Factors, losses: list[float], per_row: float, per_rating: float
) -> Member:
    """Describe a paper's member. A new user starts from the mean user, under the member's own penalties."""
    user_counts, item_counts = sample.row_counts()
    ones, mean_user = np.ones(len(items.rows), np.float32), users.rows[user_counts > 0].mean(axis=0)
    return Member(
        users=users.rows,
        items=items.rows,
        default_item=items.rows[item_counts > 0].mean(axis=0),
        user_counts=user_counts,
        item_counts=item_counts,
        item_precision_weights=ones,
        losses=losses,
        intercept=mean_user,
        slope=np.zeros_like(users.free),
        implicit_factors=np.zeros_like(items.rows[:0]),
        default_user=mean_user,
        min_ratings=1.0,
        precision=np.diag(np.where(users.free > 0, per_row, PINNED).astype(np.float32)),
        item_variances=ones,
        item_covariance=np.diag(users.free * np.float32(per_rating)),
        noise=max(losses[-1], 1e-3),
    )


def fit_plain(sample: Sample, params: Hyperparameters, random: np.random.Generator) -> Member:
    """Fit the matrix factorisation of both papers: SGD with a penalty for each rating."""
    return plain_member(sample, *fit_by_descent(sample, params, random), 1.0, params.penalty)
