"""The rating model: members' factors, and how their predictions are mixed."""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.kernels.vectors import LANES, dot, inlined, kernel, prefetch

# From this many ratings on, an item's predictions have no ceiling.
ESTABLISHED = 20
# For these numbers of ratings, the ceiling is this quantile of the established items' levels.
_CEILING_COUNTS, _CEILING_QUANTILES = [5, 10], [0.75, 0.9]
# In a small catalogue they are lowered as far as the median, to leave this many items above them.
_ITEMS_ABOVE = 30
# With fewer established items there is nothing to compare with, and so no ceiling.
_LEAST_ESTABLISHED = 20


class FactorTable(NamedTuple):
    """Users or items, a row for each key. The last row is the default one, for any unknown key."""

    factors: Floats  # (rows, members, width)
    counts: Floats  # (rows, members): ratings in each member's sample, scaled to the data's size
    totals: Keys  # ratings in the data
    precision_weights: Floats  # on a row's ratings: 1 if they are as noisy as most, and less if noisier


class Calibration(NamedTuple):
    """An error's variance is the sum of four terms (see `variance_terms`) with these coefficients."""

    noise: float
    user_variance: float
    item_variance: float
    floor: float
    z_score: float  # the interval's half-width, in standard deviations


class Ensemble(NamedTuple):
    items: FactorTable
    shares: Floats  # each member's fixed share
    centre: float  # a rating is centre + spread * the product of the factors
    spread: float
    calibration: Calibration


@inlined
def row_of(table: FactorTable, key: int) -> int:
    default = len(table.totals) - 1
    return key if 0 <= key < default else default


@inlined
def item_row(items: FactorTable, key: int) -> int:
    """An item with a total of 0 has the default row, whatever its own holds. `Model.mute` relies on that."""
    row = row_of(items, key)
    return row if items.totals[row] else len(items.totals) - 1


@inlined
def prefetch_row(table: FactorTable, row: int) -> None:
    """Start to load what a prediction reads."""
    _, members, width = table.factors.shape
    for at in range(row * members * width, (row + 1) * members * width, LANES):
        prefetch(table.factors, at)
    prefetch(table.counts, row * members)
    prefetch(table.totals, row)


@inlined
def member_weight(ensemble: Ensemble, users: FactorTable, user: int, item: int, member: int) -> float:
    """Return a member's weight for a pair of rows, before normalising.

    DWBMF's members have equal shares, which leaves its equation 9: the user's count plus the
    item's. ELFM-DEGDO's have equal counts, which leaves the β of its equation 14.
    """
    count = users.counts[user, member] + ensemble.items.counts[item, member]
    return ensemble.shares[member] * (count + np.float32(1e-6))  # type: ignore[no-any-return]


@inlined
def member_rating(ensemble: Ensemble, users: FactorTable, user: int, item: int, member: int) -> float:
    _, members, width = users.factors.shape
    user_at, item_at = (user * members + member) * width, (item * members + member) * width
    product = dot(users.factors, user_at, ensemble.items.factors, item_at, width)
    return ensemble.centre + ensemble.spread * product


@inlined
def mixed_rating(ensemble: Ensemble, users: FactorTable, user: int, item: int) -> float:
    """Return the members' prediction for a pair of rows."""
    weighted = weights = 0.0
    for member in range(len(ensemble.shares)):
        weight = member_weight(ensemble, users, user, item, member)
        weighted += weight * member_rating(ensemble, users, user, item, member)
        weights += weight
    return weighted / weights


@inlined
def rating(ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats) -> float:
    """Return the unclipped prediction for a user's row and an item's key. `Model` explains the shifts."""
    totals, row = ensemble.items.totals, item_row(ensemble.items, item)
    mixed = mixed_rating(ensemble, users, user, row)
    if totals[row] >= ESTABLISHED or not 0 <= item < len(shifts) or shifts[item] == np.inf:
        return mixed
    if totals[row] == 0:
        return mixed + shifts[item]  # type: ignore[no-any-return]
    return min(mixed, mixed_rating(ensemble, users, user, len(totals) - 1) + shifts[item])


@inlined
def shown_rating(
    ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats, low: float, high: float
) -> float:
    return min(max(rating(ensemble, users, user, item, shifts), low), high)


@inlined
def variance_terms(
    users: FactorTable, user: int, items: FactorTable, item: int
) -> tuple[float, float, float, float]:
    return (
        1 / (users.precision_weights[user] * items.precision_weights[item]),
        1 / math.sqrt(1 + users.totals[user]),
        1 / math.sqrt(1 + items.totals[item]),
        1.0,
    )


@inlined
def deviation(ensemble: Ensemble, users: FactorTable, user: int, item: int) -> float:
    """Return the standard deviation of a prediction's error."""
    noise, user_variance, item_variance, _ = variance_terms(
        users, user, ensemble.items, item_row(ensemble.items, item)
    )
    by = ensemble.calibration
    return math.sqrt(
        by.noise * noise + by.user_variance * user_variance + by.item_variance * item_variance + by.floor
    )


@inlined
def estimate(
    ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats, low: float, high: float
) -> tuple[float, float, float]:
    """Return the prediction and the two ends of its interval, clipped for display."""
    middle = shown_rating(ensemble, users, user, item, shifts, low, high)
    half_width = ensemble.calibration.z_score * deviation(ensemble, users, user, item)
    return middle, max(middle - half_width, low), min(middle + half_width, high)


@kernel
def estimate_pairs(
    ensemble: Ensemble, table: FactorTable, users: Keys, items: Keys, shifts: Floats, low: float, high: float
) -> np.ndarray:
    """Return `estimate` for each pair of keys, as the rows of an array."""
    found = np.empty((len(items), 3))
    for n in range(len(items)):
        one = estimate(ensemble, table, row_of(table, users[n]), items[n], shifts, low, high)
        found[n, 0], found[n, 1], found[n, 2] = one
    return found


@kernel
def members_of(ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats) -> np.ndarray:
    """Return two rows: each member's prediction, and its weight."""
    row, members = item_row(ensemble.items, item), len(ensemble.shares)
    found, weights = np.empty((2, members)), 0.0
    shift = rating(ensemble, users, user, item, shifts) - mixed_rating(ensemble, users, user, row)
    for member in range(members):
        found[0, member] = member_rating(ensemble, users, user, row, member) + shift
        found[1, member] = member_weight(ensemble, users, user, row, member)
        weights += found[1, member]
    for member in range(members):
        found[1, member] /= weights
    return found


@inlined
def similarity(items: FactorTable, first: int, second: int) -> float:
    """Return the cosine between two items' factors, measured from the default row's."""
    rows, members, width = items.factors.shape
    size, factors = members * width, items.factors
    a, b, default = item_row(items, first) * size, item_row(items, second) * size, (rows - 1) * size
    common = dot(factors, default, factors, default, size)
    with_a, with_b = dot(factors, a, factors, default, size), dot(factors, b, factors, default, size)
    product = dot(factors, a, factors, b, size) - with_a - with_b + common
    square_a = dot(factors, a, factors, a, size) - 2 * with_a + common
    square_b = dot(factors, b, factors, b, size) - 2 * with_b + common
    return min(max(product / np.sqrt(max(square_a * square_b, 1e-12)), -1.0), 1.0)


class Ceilings:
    """How far above the default item a few ratings can lift one, since a few accounts can write anything.

    An item's level is how far above the default item the default user would rate it. The ceiling is a high
    level among the established items. It rises with the item's number of ratings, and ends at ESTABLISHED.
    """

    def __init__(self, levels: Floats, counts: Keys) -> None:
        """Take the levels and the numbers of ratings at training, by key."""
        established = levels[counts >= ESTABLISHED]
        self._by_count = np.full(ESTABLISHED + 1, np.inf, np.float32)
        if len(established) >= _LEAST_ESTABLISHED:
            shares = np.minimum(_CEILING_QUANTILES, max(1 - _ITEMS_ABOVE / len(established), 0.5))
            heights = np.quantile(established, [*shares, 1]).clip(min=0)
            self._by_count[:-1] = np.interp(np.arange(ESTABLISHED), [*_CEILING_COUNTS, ESTABLISHED], heights)
        # An item of an ordinary level is left free to suit one taste far better than another.
        self.of_trained: Floats = np.where(levels > self._by_count[0], self.at(counts), np.float32(np.inf))
        self.levels: Floats = np.minimum(levels, self.of_trained)

    def at(self, counts: Keys) -> Floats:
        return self._by_count.take(counts, mode="clip")
