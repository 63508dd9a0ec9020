"""The rating model: members' factors, and how their predictions are mixed."""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.vectors import LANES, dot, inlined, kernel, prefetch

# From this many ratings on, an item's predictions have no ceiling.
ESTABLISHED = 20


class FactorTable(NamedTuple):
    """Users or items, a row for each key, and a last row for one of which nothing is known."""

    factors: Floats  # (rows, members, width)
    counts: Floats  # (rows, members): ratings in each member's sample, scaled to the data's size
    totals: Keys  # ratings in the data
    trust: Floats  # 1 for a row that is as noisy as most, and less for a noisier one


class Calibration(NamedTuple):
    """An error's variance is the sum of four terms (see `variance_terms`) with these coefficients."""

    noise: float
    user_doubt: float
    item_doubt: float
    floor: float
    reach: float  # the interval's half-width, in standard deviations


class Ensemble(NamedTuple):
    items: FactorTable
    mix: Floats  # each member's fixed share
    centre: float
    spread: float
    calibration: Calibration


@inlined
def row_of(side: FactorTable, key: int) -> int:
    blank = len(side.totals) - 1
    return key if 0 <= key < blank else blank


@inlined
def item_row(items: FactorTable, key: int) -> int:
    """An item with a total of 0 has the blank row, whatever its own holds. `Model.mute` relies on that."""
    row = row_of(items, key)
    return row if items.totals[row] else len(items.totals) - 1


@inlined
def ask_for_row(side: FactorTable, row: int) -> None:
    """Start to load what a prediction reads."""
    _, members, width = side.factors.shape
    for at in range(row * members * width, (row + 1) * members * width, LANES):
        prefetch(side.factors, at)
    prefetch(side.counts, row * members)
    prefetch(side.totals, row)


@inlined
def member_weight(ensemble: Ensemble, users: FactorTable, user: int, item: int, member: int) -> float:
    """Return a member's weight for a pair of rows, before normalising.

    DWBMF's members have equal shares, which leaves its equation 9: the user's count plus the
    item's. ELFM-DEGDO's have equal counts, which leaves the β of its equation 14.
    """
    count = users.counts[user, member] + ensemble.items.counts[item, member]
    return ensemble.mix[member] * (count + np.float32(1e-6))  # type: ignore[no-any-return]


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
    for member in range(len(ensemble.mix)):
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
        1 / (users.trust[user] * items.trust[item]),
        1 / math.sqrt(1 + users.totals[user]),
        1 / math.sqrt(1 + items.totals[item]),
        1.0,
    )


@inlined
def deviation(ensemble: Ensemble, users: FactorTable, user: int, item: int) -> float:
    """Return the standard deviation of a prediction's error."""
    noise, user_doubt, item_doubt, _ = variance_terms(
        users, user, ensemble.items, item_row(ensemble.items, item)
    )
    by = ensemble.calibration
    return math.sqrt(by.noise * noise + by.user_doubt * user_doubt + by.item_doubt * item_doubt + by.floor)


@inlined
def estimate(
    ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats, low: float, high: float
) -> tuple[float, float, float]:
    """Return the prediction and the two ends of its interval, clipped for display."""
    middle = shown_rating(ensemble, users, user, item, shifts, low, high)
    reach = ensemble.calibration.reach * deviation(ensemble, users, user, item)
    return middle, max(middle - reach, low), min(middle + reach, high)


@kernel
def estimate_pairs(
    ensemble: Ensemble, side: FactorTable, users: Keys, items: Keys, shifts: Floats, low: float, high: float
) -> np.ndarray:
    """Return `estimate` for each pair of keys, as the rows of an array."""
    found = np.empty((len(items), 3))
    for n in range(len(items)):
        one = estimate(ensemble, side, row_of(side, users[n]), items[n], shifts, low, high)
        found[n, 0], found[n, 1], found[n, 2] = one
    return found


@kernel
def members_of(ensemble: Ensemble, users: FactorTable, user: int, item: int, shifts: Floats) -> np.ndarray:
    """Return two rows: each member's prediction, and its weight."""
    row, members = item_row(ensemble.items, item), len(ensemble.mix)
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
def likeness(items: FactorTable, first: int, second: int) -> float:
    """Return the cosine between two items' factors, measured from the blank row's."""
    rows, members, width = items.factors.shape
    size, factors = members * width, items.factors
    a, b, blank = item_row(items, first) * size, item_row(items, second) * size, (rows - 1) * size
    common = dot(factors, blank, factors, blank, size)
    with_a, with_b = dot(factors, a, factors, blank, size), dot(factors, b, factors, blank, size)
    product = dot(factors, a, factors, b, size) - with_a - with_b + common
    square_a = dot(factors, a, factors, a, size) - 2 * with_a + common
    square_b = dot(factors, b, factors, b, size) - 2 * with_b + common
    return min(max(product / np.sqrt(max(square_a * square_b, 1e-12)), -1.0), 1.0)
