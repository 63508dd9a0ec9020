"""From ratings and a recipe to a model that can serve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.interactions import Interactions
from penchant.model.blocks import boxes_of
from penchant.model.ensemble import Calibration, Ensemble, FactorTable
from penchant.model.fold_in import Prior, fold_in
from penchant.model.histories import shelve
from penchant.model.item_graph import ItemGraph
from penchant.model.model import Model
from penchant.model.vectors import aligned_zeros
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
    problem: TrainingSet, wholes: Sequence[bool], recipe: Hyperparameters, seed: int, index: int
) -> list[Member]:
    """Fit one member to the ratings that are not held out, to all of them, or to each in turn."""
    samples = [problem.sample if whole else problem.sample.take(~problem.held_out) for whole in wholes]
    random = np.random.default_rng([seed, index])
    return ALGORITHMS[recipe.algorithm].fit_member(samples, recipe, index, random)  # type: ignore[no-any-return]


def assemble(
    data: Interactions,
    sample: Sample,
    members: Sequence[Member],
    links: ItemGraph,
    recipe: Hyperparameters,
    served: Interactions | None = None,
) -> Model:
    """Lay the members out by key. The error model is a guess from the scale until it is calibrated.

    `served` gives the users' histories, if those hold more than was learned from.
    """
    served = served or data

    def stacked(name: str) -> np.ndarray:
        return np.stack([getattr(member, name) for member in members])

    totals = np.bincount(data.ratings.items, minlength=data.item_count + 1).astype(np.int32)

    def by_item(name: str, blank: Any) -> np.ndarray:
        return _by_key([getattr(member, name) for member in members], sample.item_keys, totals, blank)

    factors = by_item("items", stacked("blank_item"))
    items = FactorTable(factors, by_item("item_counts", 0), totals, by_item("item_trust", 1).mean(axis=1))
    noise = float(stacked("noise").mean())
    guess = max(noise * sample.spread**2, (sample.span / 8) ** 2)
    mix = ALGORITHMS[recipe.algorithm].shares(members)
    ensemble = Ensemble(items, mix, sample.centre, sample.spread, Calibration(guess, guess, guess, 0.0, 1.28))
    prior = Prior(
        stacked("base"),
        stacked("slope"),
        by_item("hints", 0) if len(members[0].hints) else factors[:0],
        stacked("stranger"),
        members[0].fewest,
        stacked("precision"),
        by_item("doubts", 0).mean(axis=1),
        stacked("scatter"),
        sample.centre,
        sample.spread,
        noise,
        float(recipe.patience),
    )
    shelves = shelve(served)
    users = fold_in(ensemble, prior, shelves.rated.offsets, shelves.rated.items, shelves.values)
    trained = users.totals[sample.user_keys] > 0
    for index, member in enumerate(members):
        users.counts[sample.user_keys, index] = member.user_counts
        if member.users is not None:
            users.factors[sample.user_keys[trained], index] = member.users[trained]
    return Model(ensemble, users, prior, links, boxes_of(items, links), shelves, data.scale)


def _by_key(parts: Sequence[np.ndarray], keys: Keys, totals: Keys, blank: Any) -> np.ndarray:
    """Return an array by key and then by member, with `blank` for the keys that have no ratings."""
    laid = aligned_zeros(len(totals), len(parts), *parts[0].shape[1:])
    for index, part in enumerate(parts):
        laid[keys, index] = part
    laid[totals == 0] = blank
    return laid
