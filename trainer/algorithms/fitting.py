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
from penchant.model.kernels.vectors import LANES, aligned_zeros
from penchant.model.model import Model
from penchant.model.ranker import DEFAULT_RANKER
from penchant.model.search import block_bounds
from penchant.trainer.algorithms import dwbmf, elfm_degdo
from penchant.trainer.algorithms.list_model import ListModel
from penchant.trainer.algorithms.member import Member
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.options import Algorithm

# An algorithm is a module with `fit_member` and `shares`.
ALGORITHMS: dict[str, Any] = {Algorithm.DWBMF: dwbmf, Algorithm.ELFM_DEGDO: elfm_degdo}


@dataclass(frozen=True, slots=True)
class TrainingSet:
    """Interactions to learn from, and which of their picks are held out for a check."""

    data: Interactions
    held_out: Mask
    sample: Sample | None  # None without ratings

    @classmethod
    def of(cls, data: Interactions, held_out: Mask, bayesian: bool) -> "TrainingSet":
        ratings = data.ratings
        return cls(
            data, held_out, Sample.of(ratings, held_out[: len(ratings)], bayesian) if len(ratings) else None
        )

    def part(self, whole: bool) -> Interactions:
        return self.data if whole else self.data.without(self.held_out)


def fit_member(
    training_set: TrainingSet, wholes: Sequence[bool], params: Hyperparameters, seed: int, index: int
) -> list[Member]:
    """Fit one member to the ratings that are not held out, to all of them, or to each in turn."""
    sample = training_set.sample
    assert sample
    samples = [sample if whole else sample.take(~training_set.held_out[: len(sample)]) for whole in wholes]
    random = np.random.default_rng([seed, index])
    return ALGORITHMS[params.algorithm].fit_member(samples, params, index, random)  # type: ignore[no-any-return]


def assemble(
    data: Interactions,
    sample: Sample | None,
    members: Sequence[Member],
    lists: ListModel,
    params: Hyperparameters,
    served: Interactions | None = None,
) -> Model:
    """Lay the members out by key. The error model is a guess from the scale until it is calibrated.

    `served` gives the users' histories, if those hold more than was learned from.
    """
    ensemble, prior = _laid_out(data, sample, members, params) if sample else _without_ratings(data)
    histories = UserHistories.of(served or data)
    offsets, items, values, _ = histories.picks
    users = fold_in(ensemble, prior, offsets[:-1], offsets[1:], items, values)
    for index, member in enumerate(members):
        assert sample
        users.counts[sample.user_keys, index] = member.user_counts
        if member.users is not None:
            trained = users.totals[sample.user_keys] > 0
            users.factors[sample.user_keys[trained], index] = member.users[trained]
    bounds = block_bounds(ensemble.items, lists.graph)
    return Model(ensemble, users, prior, *lists, DEFAULT_RANKER, bounds, histories, data.scale)


def _without_ratings(data: Interactions) -> tuple[Ensemble, Prior]:
    """Return one member that has no spread, so that it gives every pair the middle of the scale."""
    rows, middle = data.item_count + 1, data.scale.at(0.5)
    row, square, ones = (
        aligned_zeros(1, LANES),
        np.eye(LANES, dtype=np.float32)[None],
        np.ones(rows, np.float32),
    )
    items = FactorTable(aligned_zeros(rows, 1, LANES), aligned_zeros(rows, 1), np.zeros(rows, np.int32), ones)
    ensemble = Ensemble(
        items, ones[:1], middle, 0.0, Calibration(0.0, 0.0, 0.0, float(data.scale.span) ** 2, 1.0)
    )
    return ensemble, Prior(row, row, items.factors[:0], row, 1.0, square, ones, square, middle, 1.0, 1.0, 1.0)


def _laid_out(
    data: Interactions, sample: Sample, members: Sequence[Member], params: Hyperparameters
) -> tuple[Ensemble, Prior]:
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
    return ensemble, prior


def _by_key(parts: Sequence[np.ndarray], keys: Keys, totals: Keys, default: Any) -> np.ndarray:
    """Return an array by key and then by member, with `default` for the keys that have no ratings."""
    laid = aligned_zeros(len(totals), len(parts), *parts[0].shape[1:])
    for index, part in enumerate(parts):
        laid[keys, index] = part
    laid[totals == 0] = default
    return laid
