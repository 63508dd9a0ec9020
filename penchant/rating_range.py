"""The range of ratings that people use, and what a like is. No handful of ratings decides either."""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.scale import Scale

# An account has a vote for each of its ratings, up to this many.
_MOST_VOTES = 20
# An end of the range needs this share of all votes, and more than five accounts can have or a tenth of all.
_QUORUM, _LEAST_QUORUM = 0.02, 5 * _MOST_VOTES
# With fewer votes in all, every rating counts.
_TINY = 10 * _MOST_VOTES
# A slider's last notches are rarely hit. Within this share of the range they count, unless that decides
# whether more than the same share of the ratings are likes.
_SLACK = 0.05
# The scale's end stands for the range's while it is no further away than this share of the range.
_NEAR = 0.15
_LIKE = 0.75


def used_scale(users: Keys, values: Floats, scale: Scale) -> Scale:
    """Return the scale without the stretches at its ends that next to nobody uses."""
    common = _common_range(users, values)
    if common is None or not common.span:
        return scale
    low = scale.low if common.low - scale.low <= _NEAR * common.span else common.low
    high = scale.high if scale.high - common.high <= _NEAR * common.span else common.high
    return Scale(low, high)


def least_like(users: Keys, values: Floats) -> float:
    """A like is a rating in the top quarter of the range that people use, whatever the scale allows."""
    spanned = _spanned(values)
    common = _common_range(users, values) or spanned
    if common == spanned:
        return spanned.at(_LIKE)
    if not common.span:
        return Scale(spanned.low, common.high).at(_LIKE)
    wider = _spanned(values[(values >= common.at(-_SLACK)) & (values <= common.at(1 + _SLACK))])
    disputed = np.mean((values >= wider.at(_LIKE)) != (values >= common.at(_LIKE)))
    return (wider if disputed <= _SLACK else common).at(_LIKE)


def _spanned(values: Floats) -> Scale:
    return Scale(float(values.min()), float(values.max()))


def _common_range(users: Keys, values: Floats) -> Scale | None:
    """Return the lowest and the highest rating that a quorum reaches. The ratings are in order of user."""
    starts = np.flatnonzero(np.concatenate([[True], users[1:] != users[:-1]]))
    votes = np.minimum(np.diff(starts, append=len(users)), _MOST_VOTES)
    if (total := votes.sum()) < _TINY:
        return None
    quorum = max(_QUORUM * total, min(_LEAST_QUORUM, total / 10))

    def lowest(of_each: Floats) -> float:
        levels = np.unique(of_each)
        reached = np.bincount(np.searchsorted(levels, of_each), votes).cumsum()
        return float(levels[np.argmax(reached > quorum)])

    return Scale(lowest(np.minimum.reduceat(values, starts)), -lowest(-np.maximum.reduceat(values, starts)))
