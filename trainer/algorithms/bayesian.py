"""The default member: a matrix factorisation that learns its own penalties.

    rating ~ N(user · item, noise / (user's trust * item's trust))
    row    ~ N(base + log(1 + n) slope + Σ hints[other] / √n, covariance)

The second line holds for users and for items alike; the sum runs over what the user rated, or who
rated the item. SGD finds a start. Gibbs sweeps then draw every unknown in turn, and the member is
the average of the later draws.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from penchant.arrays import Floats
from penchant.model.vectors import aligned_zeros
from penchant.trainer.algorithms.kernels.hints import add_hints, sample_hints
from penchant.trainer.algorithms.kernels.random import RandomState, random_state
from penchant.trainer.algorithms.kernels.rows import RowProblems
from penchant.trainer.algorithms.matrix import Grouped
from penchant.trainer.algorithms.member import PINNED, Factors, Member, fit_by_descent
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters

# Moves one side's rows: (factors, problems, heats, normals, random).
RowStep: TypeAlias = Callable[[Floats, RowProblems, Floats, Floats, RandomState], None]

# Before any data, a column is taken to have this variance, with the weight of this many rows.
_PRIOR_VARIANCE, _PRIOR_ROWS = 0.1, 5
# An item's noise is believed later than a user's, by this factor on `patience`.
_ITEM_PATIENCE = 2.5
# The share of the items' uncertainty that fold-in takes into account.
_DOUBT = 0.75
# Left free, the hints' penalty drifts up in a long chain until they are gone, and predictions get worse.
_HINT_PENALTIES = 0.1, 3
_BURN_IN = 0.2
# The prior's trend is not followed below this quantile of the numbers of ratings.
_LEAST_ACTIVE = 0.1
# The share of the sweeps that runs on the first of two samples.
_FIRST_STAGE = 0.6


class _Side:
    """One side's unknowns. A user's trust scales their factors' precision too; an item's does not."""

    def __init__(self, factors: Factors, hint_count: int, patience: float, scaled: bool) -> None:
        self.factors, self.patience, self.scaled = factors, patience, scaled
        count, width = factors.rows.shape
        self.free = np.flatnonzero(factors.free)
        self.trend = np.stack([factors.rows[0] * (1 - factors.free), np.zeros(width, np.float32)])
        self.means, self.residuals = aligned_zeros(count, width), aligned_zeros(count, width)
        self.hints, self.hint_penalty = aligned_zeros(hint_count, width), 1.0
        self.trust, self.errors = np.ones(count, np.float32), np.zeros(count, np.float32)
        self.covariance = np.diag(np.where(self.free < 2, _PRIOR_VARIANCE, 0.3 * _PRIOR_VARIANCE))
        self.precision = np.zeros((width, width), np.float32)

    def attach(self, ratings: Grouped) -> None:
        """Take up a sample, and work out the prior means that the hints give under it."""
        self.ratings, self.sizes = ratings, ratings.sizes.astype(np.float32)
        self.shares = np.maximum(self.sizes, 1) ** np.float32(-0.5)
        self.design = np.stack([np.ones_like(self.sizes), np.log1p(self.sizes)], axis=1)
        np.matmul(self.design, self.trend, out=self.means)
        if len(self.hints):
            add_hints(self.means, ratings, self.shares, self.hints)
        self.fewest = float(np.quantile(self.sizes[self.sizes > 0], _LEAST_ACTIVE, method="lower"))
        self._some = np.flatnonzero(self.sizes)[:: len(self.sizes) // 4000 + 1]

    @property
    def stranger(self) -> Floats:
        """The prior mean of a row with no ratings: the average one, since every row starts so."""
        return self.means[self._some].mean(axis=0)  # type: ignore[no-any-return]

    @property
    def scales(self) -> Floats:
        """Each row's factor on the prior's precision."""
        return self.trust if self.scaled else np.ones_like(self.trust)

    def products(self, rows: Floats) -> Floats:
        """Return Σ n row row', where n is a row's number of ratings. This uses up the residuals."""
        weighted = np.multiply(rows, np.sqrt(self.sizes)[:, None], out=self.residuals)
        return weighted.T @ weighted

    def draw_prior(self, raters: Grouped, first: bool, random: np.random.Generator) -> None:
        """Update the covariance, the trend and any hints. `raters` says who rated each other row."""
        residuals, scales, free = self.residuals, self.scales, np.ix_(self.free, self.free)
        np.subtract(self.factors.rows, self.means, out=residuals)
        # The means are scratch space until the last line.
        weighted = np.multiply(residuals, scales[:, None], out=self.means) if self.scaled else residuals
        if not first:
            scatter = (weighted.T @ residuals)[free] + _PRIOR_ROWS * _PRIOR_VARIANCE * np.eye(len(self.free))
            rows = len(residuals) + _PRIOR_ROWS
            if not len(self.hints):
                self.covariance = scatter / rows
            else:
                of_hints = (self.hints.T @ self.hints)[free]
                self.covariance = (scatter + self.hint_penalty * of_hints) / (rows + len(self.hints))
                size = np.trace(np.linalg.solve(self.covariance, of_hints)) / len(self.hints) / len(self.free)
                self.hint_penalty = float(np.clip(1 / size, *_HINT_PENALTIES))
        normal = (self.design.T * scales) @ self.design + _PRIOR_ROWS * np.eye(2, dtype=np.float32)
        step = np.linalg.solve(
            normal, self.design.T @ weighted - _PRIOR_ROWS * self.trend * self.factors.free
        )
        self.trend += step
        residuals -= np.matmul(self.design, step, out=self.means)
        if len(self.hints):
            root = np.zeros_like(self.precision)
            root[free] = np.linalg.cholesky(self.covariance)
            noise = random.standard_normal((min(4 * len(self.hints), 1024), len(root)), np.float32) @ root.T
            sample_hints(
                self.hints,
                residuals,
                raters,
                self.shares,
                scales,
                self.hint_penalty,
                noise,
                random_state(random),
            )
        np.subtract(self.factors.rows, residuals, out=self.means)

    def draw_rows(
        self, other: "_Side", noise: float, step: RowStep, normals: Floats, random: RandomState
    ) -> None:
        self.precision = np.diag(np.float32(PINNED) * (1 - self.factors.free))
        self.precision[np.ix_(self.free, self.free)] = np.linalg.inv(self.covariance) * noise
        scales = self.scales
        problems = RowProblems(
            self.ratings,
            other.factors.rows,
            other.trust,
            self.trust / scales,
            self.means,
            self.precision,
            self.factors.free,
            self.errors,
        )
        step(self.factors.rows, problems, np.sqrt(np.float32(noise) / scales), normals, random)

    def draw_trust(self, noise: float, random: np.random.Generator) -> None:
        evidence, surprise = self.patience + self.sizes, self.patience + self.errors / np.float32(noise)
        if self.scaled:
            residuals = np.subtract(self.factors.rows, self.means, out=self.residuals)
            evidence += len(self.free)
            surprise += np.einsum("nk,nk->n", residuals @ self.precision, residuals) / np.float32(noise)
        self.trust[:] = 2 * random.standard_gamma(evidence / 2, dtype=np.float32) / surprise


def _squares(rows: Floats) -> Floats:
    """Return each row's squared length, without its two bias columns."""
    return np.einsum("nk,nk->n", rows[:, 2:], rows[:, 2:])  # type: ignore[no-any-return]


class _Average:
    """Running sums of the draws that make up a member."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = {}
        self._count = 0

    def add(self, users: _Side, items: _Side, noise: float) -> None:
        rows = items.factors.rows
        draws = {
            "items": rows,
            "squares": _squares(rows),
            "products": items.products(rows),
            "blank_item": items.stranger,
            "stranger": users.stranger,
            "item_trust": items.trust,
            "trend": users.trend,
            "hints": users.hints,
            "precision": users.precision,
            "noise": np.array(noise),
        }
        for name, draw in draws.items():
            if name in self._sums:
                self._sums[name] += draw
            else:
                self._sums[name] = draw.copy()
        self._count += 1

    def member(self, sample: Sample, items: _Side, fewest: float, losses: list[float]) -> Member:
        mean = {name: total / self._count for name, total in self._sums.items()}
        rows = mean["items"]
        doubts = np.maximum(mean["squares"] - _squares(rows), 0)
        scatter = (mean["products"] - items.products(rows)) / max(
            float(doubts @ items.sizes), 1e-3 * len(sample)
        )
        # The items' column 1 is the constant, which has no variance but for rounding.
        scatter[1, :] = scatter[:, 1] = 0
        return Member(
            None,
            rows,
            mean["blank_item"],
            *sample.row_counts(),
            item_trust=mean["item_trust"],
            losses=list(losses),
            base=mean["trend"][0],
            slope=mean["trend"][1],
            hints=mean["hints"],
            stranger=mean["stranger"],
            fewest=fewest,
            precision=mean["precision"],
            doubts=doubts,
            scatter=scatter * np.float32(_DOUBT),
            noise=float(mean["noise"]),
        )


def fit_bayesian(
    samples: Sequence[Sample], recipe: Hyperparameters, step: RowStep, random: np.random.Generator
) -> list[Member]:
    """Return a member for each of one or two samples, of which the second has the first's ratings and more.

    One chain runs through both, so the first member costs little, and has seen nothing of the second sample.
    """
    user_factors, item_factors, losses = fit_by_descent(samples[0], recipe, random)
    users = _Side(user_factors, recipe.hints * len(item_factors.rows), recipe.patience, scaled=True)
    items = _Side(
        item_factors, recipe.hints * len(user_factors.rows), recipe.patience * _ITEM_PATIENCE, scaled=False
    )
    normals, state = random.standard_normal(1 << 16, np.float32), random_state(random)
    ends = [recipe.sweeps] if len(samples) == 1 else [round(_FIRST_STAGE * recipe.sweeps), recipe.sweeps]
    noise, average, members = 0.7, _Average(), []
    for sample, start, end in zip(samples, [0, *ends], ends, strict=False):
        for side, ratings in zip((users, items), sample.grouped(), strict=True):
            side.attach(ratings)
        # Draws that missed more than a trace of the data are not worth keeping.
        if len(samples[0]) < 0.98 * len(sample):
            average = _Average()
        for sweep in range(start, end):
            for side, other in ((items, users), (users, items)):
                side.draw_prior(other.ratings, sweep == 0, random)
                side.draw_rows(other, noise, step, normals, state)
                side.draw_trust(noise, random)
            losses.append(float(users.errors @ users.trust) / len(sample))
            noise = max((losses[-1] * len(sample) + 0.7 * _PRIOR_ROWS) / (len(sample) + _PRIOR_ROWS), 0.01)
            if sweep >= int(_BURN_IN * recipe.sweeps):
                average.add(users, items, noise)
        members.append(average.member(sample, items, users.fewest, losses))
    return members
