"""A user's factors from their ratings, with the items' factors fixed."""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys, Offsets
from penchant.model.ensemble import Ensemble, FactorTable, item_row, member_weight, row_of
from penchant.model.kernels.quadratic import add_ratings, set_prior, solve
from penchant.model.kernels.vectors import add_scaled, clear, copy, dot, inlined, kernel


class Prior(NamedTuple):
    """What each member expects of a user who rated n items, before it sees the ratings' values.

    mean = intercept + log(1 + n) slope + Σ implicit_factors[item] / √n, where the last term is SVD++'s.
    The precision is relative to a rating's.

    That is learned from users with at least `min_ratings`, and does not hold below. For a user with fewer,
    the default user's mean stands in for the ratings that are missing.
    """

    intercept: Floats  # (members, width)
    slope: Floats  # (members, width)
    implicit_factors: Floats  # (items, members, width), or no rows for a model without them
    default_user: Floats  # (members, width): the mean for a user without ratings
    min_ratings: float
    precision: Floats  # (members, width, width)
    # An item's factors have the posterior covariance item_variances[item] * item_covariance, which each of
    # its ratings adds to the quadratic. A penalty for each rating, as in both papers, has the same form.
    item_variances: Floats  # (items,)
    item_covariance: Floats  # (members, width, width)
    centre: float  # the members work on (rating - centre) / spread
    spread: float
    noise: float  # a typical rating's variance, in the members' units
    noise_dof: float  # how many typical ratings a user's precision weight starts from


@kernel
def _usable(
    ensemble: Ensemble, prior: Prior, items: Keys, values: Floats
) -> tuple[Keys, Floats, Floats, Keys]:
    """Return the rows, targets, weights and indices of the ratings whose items have trained factors."""
    rows, indices = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    targets, weights = np.empty(len(items), np.float32), np.empty(len(items), np.float32)
    count = 0
    for n in range(len(items)):
        row = row_of(ensemble.items, items[n])
        if ensemble.items.totals[row] > 0 and not math.isnan(values[n]):
            rows[count], indices[count], weights[count] = row, n, ensemble.items.precision_weights[row]
            targets[count] = (values[n] - prior.centre) / prior.spread
            count += 1
    return rows[:count], targets[:count], weights[:count], indices[:count]


@inlined
def _build_quadratic(
    quadratic: Floats,
    mean: Floats,
    factors: Floats,
    prior: Prior,
    member: int,
    rows: Keys,
    targets: Floats,
    weights: Floats,
) -> None:
    """Write a member's prior mean and its quadratic for one user."""
    _, members, width = factors.shape
    at = member * width
    count = max(len(rows), prior.min_ratings)
    known, share, variance = len(rows) / count, 1 / math.sqrt(count), 0.0
    clear(mean, 0, width)
    add_scaled(mean, 0, 1 - known, prior.default_user, at, width)
    add_scaled(mean, 0, known, prior.intercept, at, width)
    add_scaled(mean, 0, known * math.log1p(count), prior.slope, at, width)
    for n in range(len(rows)):
        if len(prior.implicit_factors):
            add_scaled(mean, 0, share, prior.implicit_factors, rows[n] * members * width + at, width)
        variance += weights[n] * prior.item_variances[rows[n]]
    set_prior(quadratic, prior.precision, at * width, mean, 0)
    add_scaled(quadratic, 0, variance, prior.item_covariance, at * width, width * width)
    add_ratings(quadratic, factors, rows, targets, weights, members * width, at)


@kernel
def fold_in(
    ensemble: Ensemble, prior: Prior, starts: Offsets, ends: Offsets, items: Keys, values: Floats
) -> FactorTable:
    """Return a row for each run of events from a start to its end. A value is NaN without a rating."""
    factors = ensemble.items.factors
    count, (_, members, width) = len(starts), factors.shape
    users = FactorTable(
        np.empty((count, members, width), np.float32),
        np.empty((count, members), np.float32),
        np.empty(count, np.int32),
        np.empty(count, np.float32),
    )
    quadratic, mean = np.empty((width + 1, width), np.float32), np.empty(width, np.float32)
    for user in range(count):
        first, last = starts[user], ends[user]
        rows, targets, weights, _ = _usable(ensemble, prior, items[first:last], values[first:last])
        loss = 0.0
        for member in range(members):
            at = (user * members + member) * width
            _build_quadratic(quadratic, mean, factors, prior, member, rows, targets, weights)
            solve(quadratic, users.factors, at)
            users.counts[user, member] = len(rows)
            # The loss at its minimum, which is the errors before times the errors after.
            for n in range(len(rows)):
                item_at = (rows[n] * members + member) * width
                before = targets[n] - dot(mean, 0, factors, item_at, width)
                loss += weights[n] * before * (targets[n] - dot(users.factors, at, factors, item_at, width))
        users.totals[user] = len(rows)
        users.precision_weights[user] = (prior.noise_dof + len(rows)) / (
            prior.noise_dof + max(loss, 0.0) / members / prior.noise
        )
    return users


@kernel
def contributions(
    ensemble: Ensemble, prior: Prior, users: FactorTable, user: int, items: Keys, values: Floats, item: int
) -> np.ndarray:
    """Return how far each of a user's ratings moves the prediction for `item`, in rating units.

    With q = A⁻¹v for that item, a rating adds w (r - mean·v') q·v' by its value, and
    q' precision y / √n by being there at all, where y is its item's implicit factors.
    """
    factors = ensemble.items.factors
    _, members, width = factors.shape
    rows, targets, weights, indices = _usable(ensemble, prior, items, values)
    quadratic, mean = np.empty((width + 1, width), np.float32), np.empty(width, np.float32)
    q, q_precision = np.empty(width, np.float32), np.empty(width, np.float32)
    moved, shares, row = np.zeros(len(items)), 0.0, item_row(ensemble.items, item)
    for member in range(members):
        _build_quadratic(quadratic, mean, factors, prior, member, rows, targets, weights)
        copy(quadratic, width * width, factors, (row * members + member) * width, width)
        solve(quadratic, q, 0)
        for column in range(width):
            q_precision[column] = dot(prior.precision, (member * width + column) * width, q, 0, width)
        share = member_weight(ensemble, users, user, row, member)
        shares += share
        for n in range(len(rows)):
            at = (rows[n] * members + member) * width
            explicit = (
                weights[n] * (targets[n] - dot(mean, 0, factors, at, width)) * dot(q, 0, factors, at, width)
            )
            implicit = (
                dot(q_precision, 0, prior.implicit_factors, at, width) if len(prior.implicit_factors) else 0.0
            )
            moved[indices[n]] += share * (explicit + implicit / math.sqrt(max(len(rows), prior.min_ratings)))
    for n in range(len(moved)):
        moved[n] *= ensemble.spread / shares
    return moved
