"""The default member: a matrix factorisation that learns its own penalties.

    rating ~ N(user · item, noise / (user's precision weight * item's precision weight))
    row    ~ N(intercept + log(1 + n) slope + Σ implicit_factors[other] / √n, covariance)

The second line holds for users and for items alike. Its sum is SVD++'s, and runs over what the user rated, or
who rated the item. A precision weight has a gamma prior of mean 1, which makes the errors Student's t.
SGD finds a start. Gibbs sweeps then draw every unknown in turn, and the member is the average of the
later draws.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from penchant.arrays import Floats
from penchant.model.kernels.sparse import SparseRows
from penchant.model.kernels.vectors import aligned_zeros
from penchant.trainer.algorithms.kernels.implicit_feedback import (
    add_implicit_factors,
    sample_implicit_factors,
)
from penchant.trainer.algorithms.kernels.random import RandomState, random_state
from penchant.trainer.algorithms.kernels.rows import RowRegressions
from penchant.trainer.algorithms.member import PINNED, Factors, Member, fit_by_descent
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.workers import stop_if_abandoned

# Moves the users' or the items' rows: (factors, regressions, noise scales, normals, random).
RowStep: TypeAlias = Callable[[Floats, RowRegressions, Floats, Floats, RandomState], None]

# Before any data, a column is taken to have this variance, with the weight of this many rows.
_PRIOR_VARIANCE, _PRIOR_ROWS = 0.1, 5
# An item's noise is believed later than a user's, by this factor on the degrees of freedom.
_ITEM_DOF_FACTOR = 2.5
# The share of the items' posterior variance that fold-in takes into account.
_VARIANCE_SHARE = 0.75
# Left free, the implicit factors' penalty drifts up in a long chain until they are gone, which does harm.
_IMPLICIT_PENALTIES = 0.1, 3
_BURN_IN = 0.2
# The prior's trend is not followed below this quantile of the numbers of ratings.
_LEAST_ACTIVE = 0.1
# The share of the sweeps that runs on the first of two samples.
_FIRST_STAGE = 0.6


class _Unknowns:
    """Those of users or of items. A user's precision weight scales their prior too; an item's does not."""

    def __init__(self, factors: Factors, implicit_count: int, noise_dof: float, scaled: bool) -> None:
        self.factors, self.noise_dof, self.scaled = factors, noise_dof, scaled
        count, width = factors.rows.shape
        self.free = np.flatnonzero(factors.free)
        self.trend = np.stack([factors.rows[0] * (1 - factors.free), np.zeros(width, np.float32)])
        self.means, self.residuals = aligned_zeros(count, width), aligned_zeros(count, width)
        self.implicit_factors, self.implicit_penalty = aligned_zeros(implicit_count, width), 1.0
        self.precision_weights, self.errors = np.ones(count, np.float32), np.zeros(count, np.float32)
        self.covariance = np.diag(np.where(self.free < 2, _PRIOR_VARIANCE, 0.3 * _PRIOR_VARIANCE))
        self.precision = np.zeros((width, width), np.float32)

    def attach(self, ratings: SparseRows) -> None:
        """Take up a sample, and work out the prior means that the implicit factors give under it."""
        self.ratings, self.sizes = ratings, ratings.sizes.astype(np.float32)
        self.normalisers = np.maximum(self.sizes, 1) ** np.float32(-0.5)
        self.design = np.stack([np.ones_like(self.sizes), np.log1p(self.sizes)], axis=1)
        np.matmul(self.design, self.trend, out=self.means)
        if len(self.implicit_factors):
            add_implicit_factors(self.means, ratings, self.normalisers, self.implicit_factors)
        self.min_ratings = float(np.quantile(self.sizes[self.sizes > 0], _LEAST_ACTIVE, method="lower"))
        self._some = np.flatnonzero(self.sizes)[:: len(self.sizes) // 4000 + 1]

    @property
    def default_row(self) -> Floats:
        """The prior mean of a row with no ratings: the average one, since every row starts so."""
        return self.means[self._some].mean(axis=0)  # type: ignore[no-any-return]

    @property
    def scales(self) -> Floats:
        """Each row's factor on the prior's precision."""
        return self.precision_weights if self.scaled else np.ones_like(self.precision_weights)

    def products(self, rows: Floats) -> Floats:
        """Return Σ n row row', where n is a row's number of ratings. This uses up the residuals."""
        weighted = np.multiply(rows, np.sqrt(self.sizes)[:, None], out=self.residuals)
        return weighted.T @ weighted

    def draw_prior(self, raters: SparseRows, first: bool, random: np.random.Generator) -> None:
        """Update the covariance, trend and implicit factors. `raters` says who rated each other row."""
        implicit, residuals, scales = self.implicit_factors, self.residuals, self.scales
        free = np.ix_(self.free, self.free)
        np.subtract(self.factors.rows, self.means, out=residuals)
        # The means are scratch space until the last line.
        weighted = np.multiply(residuals, scales[:, None], out=self.means) if self.scaled else residuals
        if not first:
            scatter = (weighted.T @ residuals)[free] + _PRIOR_ROWS * _PRIOR_VARIANCE * np.eye(len(self.free))
            rows = len(residuals) + _PRIOR_ROWS
            if not len(implicit):
                self.covariance = scatter / rows
            else:
                of_implicit = (implicit.T @ implicit)[free]
                self.covariance = (scatter + self.implicit_penalty * of_implicit) / (rows + len(implicit))
                size = (
                    np.trace(np.linalg.solve(self.covariance, of_implicit)) / len(implicit) / len(self.free)
                )
                self.implicit_penalty = float(np.clip(1 / size, *_IMPLICIT_PENALTIES))
        normal = (self.design.T * scales) @ self.design + _PRIOR_ROWS * np.eye(2, dtype=np.float32)
        step = np.linalg.solve(
            normal, self.design.T @ weighted - _PRIOR_ROWS * self.trend * self.factors.free
        )
        self.trend += step
        residuals -= np.matmul(self.design, step, out=self.means)
        if len(implicit):
            root = np.zeros_like(self.precision)
            root[free] = np.linalg.cholesky(self.covariance)
            noise = random.standard_normal((min(4 * len(implicit), 1024), len(root)), np.float32) @ root.T
            penalty, state = self.implicit_penalty, random_state(random)
            sample_implicit_factors(
                implicit, residuals, raters, self.normalisers, scales, penalty, noise, state
            )
        np.subtract(self.factors.rows, residuals, out=self.means)

    def draw_rows(
        self, other: "_Unknowns", noise: float, step: RowStep, normals: Floats, random: RandomState
    ) -> None:
        self.precision = np.diag(np.float32(PINNED) * (1 - self.factors.free))
        self.precision[np.ix_(self.free, self.free)] = np.linalg.inv(self.covariance) * noise
        scales = self.scales
        regressions = RowRegressions(
            self.ratings,
            other.factors.rows,
            other.precision_weights,
            self.precision_weights / scales,
            self.means,
            self.precision,
            self.factors.free,
            self.errors,
        )
        step(self.factors.rows, regressions, np.sqrt(np.float32(noise) / scales), normals, random)

    def draw_precision_weights(self, noise: float, random: np.random.Generator) -> None:
        dof, squares = self.noise_dof + self.sizes, self.noise_dof + self.errors / np.float32(noise)
        if self.scaled:
            residuals = np.subtract(self.factors.rows, self.means, out=self.residuals)
            dof += len(self.free)
            squares += np.einsum("nk,nk->n", residuals @ self.precision, residuals) / np.float32(noise)
        self.precision_weights[:] = 2 * random.standard_gamma(dof / 2, dtype=np.float32) / squares


def _squares(rows: Floats) -> Floats:
    """Return each row's squared length, without its two bias columns."""
    return np.einsum("nk,nk->n", rows[:, 2:], rows[:, 2:])  # type: ignore[no-any-return]


class _Average:
    """Running sums of the draws that make up a member."""

    def __init__(self) -> None:
        self._sums: dict[str, Any] = {}
        self._count = 0

    def add(self, users: _Unknowns, items: _Unknowns, noise: float) -> None:
        rows = items.factors.rows
        draws = {
            "items": rows,
            "squares": _squares(rows),
            "products": items.products(rows),
            "default_item": items.default_row,
            "default_user": users.default_row,
            "item_precision_weights": items.precision_weights,
            "trend": users.trend,
            "implicit_factors": users.implicit_factors,
            "precision": users.precision,
            "noise": np.array(noise),
        }
        for name, draw in draws.items():
            if name in self._sums:
                self._sums[name] += draw
            else:
                self._sums[name] = draw.copy()
        self._count += 1

    def member(self, sample: Sample, items: _Unknowns, min_ratings: float, losses: list[float]) -> Member:
        mean = {name: total / self._count for name, total in self._sums.items()}
        rows = mean["items"]
        item_variances = np.maximum(mean["squares"] - _squares(rows), 0)
        scatter = (mean["products"] - items.products(rows)) / max(
            float(item_variances @ items.sizes), 1e-3 * len(sample)
        )
        # The items' column 1 is the constant, which has no variance but for rounding.
        scatter[1, :] = scatter[:, 1] = 0
        return Member(
            None,
            rows,
            mean["default_item"],
            *sample.row_counts(),
            item_precision_weights=mean["item_precision_weights"],
            losses=list(losses),
            intercept=mean["trend"][0],
            slope=mean["trend"][1],
            implicit_factors=mean["implicit_factors"],
            default_user=mean["default_user"],
            min_ratings=min_ratings,
            precision=mean["precision"],
            item_variances=item_variances,
            item_covariance=scatter * np.float32(_VARIANCE_SHARE),
            noise=float(mean["noise"]),
        )


def fit_bayesian(
    samples: Sequence[Sample], params: Hyperparameters, step: RowStep, random: np.random.Generator
) -> list[Member]:
    """Return a member for each of one or two samples, of which the second has the first's ratings and more.

    One chain runs through both, so the first member costs little, and has seen nothing of the second sample.
    """
    user_factors, item_factors, losses = fit_by_descent(samples[0], params, random)
    users = _Unknowns(user_factors, params.hints * len(item_factors.rows), params.patience, scaled=True)
    items = _Unknowns(
        item_factors, params.hints * len(user_factors.rows), params.patience * _ITEM_DOF_FACTOR, scaled=False
    )
    normals, state = random.standard_normal(1 << 16, np.float32), random_state(random)
    ends = [params.sweeps] if len(samples) == 1 else [round(_FIRST_STAGE * params.sweeps), params.sweeps]
    noise, average, members = 0.7, _Average(), []
    for sample, start, end in zip(samples, [0, *ends], ends, strict=False):
        for own, ratings in zip((users, items), sample.grouped(), strict=True):
            own.attach(ratings)
        # Draws that missed more than a trace of the data are not worth keeping.
        if len(samples[0]) < 0.98 * len(sample):
            average = _Average()
        for sweep in range(start, end):
            stop_if_abandoned()
            for own, other in ((items, users), (users, items)):
                own.draw_prior(other.ratings, sweep == 0, random)
                own.draw_rows(other, noise, step, normals, state)
                own.draw_precision_weights(noise, random)
            losses.append(float(users.errors @ users.precision_weights) / len(sample))
            noise = max((losses[-1] * len(sample) + 0.7 * _PRIOR_ROWS) / (len(sample) + _PRIOR_ROWS), 0.01)
            if sweep >= int(_BURN_IN * params.sweeps):
                average.add(users, items, noise)
        members.append(average.member(sample, items, users.min_ratings, losses))
    return members
