"""Trends: each item's likes and seen events, counted with three half-lives.

They are counted back from the clock, which is the time by which more than a handful of people had their
latest event. An event after the clock counts in full. So old data keeps its trends, whatever a few people do.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_FLOATS, NO_KEYS, NO_TIMES, Floats, Keys, Mask, Times
from penchant.model.histories import UserHistories
from penchant.model.kernels.vectors import inlined, kernel, peek
from penchant.times import DAY, HOUR, UNDATED

HANDFUL = 5
# The half-lives, as multiples of the shortest.
HALF_LIVES = 1.0, 10.0, 100.0
DEFAULT_HALF_LIFE = 6.0 * HOUR
# The first time, in half-lives, of an item without events.
NO_TIME = 2.0**100
# An account is fresh for this long after its first event, and until a model has been trained with it.
FRESH_FOR = DAY
# Of the events that are newer than the model, this many of an item's latest count.
EVENTS_AN_ITEM = 500

# A summary is a row of numbers about one item's events. At most a handful of those are after the clock, so
# it has one more than that in full, latest first, and only the sums of the older ones.
_KEPT = HANDFUL + 1
_TIMES, _USERS, _OLDER_COUNTS = 0, _KEPT, 2 * _KEPT
_OLDER_TIME = _OLDER_COUNTS + len(HALF_LIVES)
FIRST_TIME = _OLDER_TIME + 1
SUMMARY_WIDTH = FIRST_TIME + 1
LAST_TIME = _TIMES


class Trends(NamedTuple):
    """As they were at training. The arrays go by rank, and have no entries if no event was dated."""

    counts: Floats  # (half-lives, items), at the clock
    # Likes and seen events again, but those count most that were among a person's first.
    first_picks: Floats
    first_times: Floats  # of each item's first event, in half-lives after the clock
    clock: float
    half_life: float  # the shortest, in milliseconds


NO_TRENDS = Trends(np.zeros((len(HALF_LIVES), 0), np.float32), NO_FLOATS, NO_FLOATS, 0.0, DEFAULT_HALF_LIFE)


class DatedEvents(NamedTuple):
    """Dated ratings and seen events, at most one for a pair."""

    items: Keys
    users: Keys
    values: Floats  # NaN without a rating
    times: Times

    @classmethod
    def of(cls, items: np.ndarray, users: np.ndarray, values: np.ndarray, times: np.ndarray) -> "DatedEvents":
        return cls(
            items.astype(np.int32), users.astype(np.int32), values.astype(np.float32), times.astype(np.int64)
        )

    def take(self, chosen: slice | np.ndarray) -> "DatedEvents":
        return DatedEvents(*(column[chosen] for column in self))  # type: ignore[arg-type]


@kernel
def are_fresh(histories: UserHistories, users: Keys, times: Times) -> Mask:
    found, offsets, dated = np.ones(len(users), np.bool_), histories.picks.offsets, histories.time_offsets
    for n, user in enumerate(users):
        if user + 1 < len(offsets) and offsets[user] < offsets[user + 1]:
            is_all_dated = dated[user + 1] - dated[user] == offsets[user + 1] - offsets[user]
            found[n] = is_all_dated and times[n] < histories.times[dated[user]] + FRESH_FOR
    return found


@kernel
def are_known(histories: UserHistories, users: Keys, items: Keys) -> Mask:
    """Whether the model was trained on an event of each pair, so that the person has been counted."""
    found, picks = np.zeros(len(users), np.bool_), histories.picks
    for n, user in enumerate(users):
        if user + 1 < len(picks.offsets):
            matches, item = np.int32(0), items[n]
            for at in range(picks.offsets[user], picks.offsets[user + 1]):
                matches |= np.int32(peek(picks.columns, at) == item)
            found[n] = matches
    return found


def of_nothing() -> np.ndarray:
    """Return one summary, of no events."""
    nothing = np.empty(0, np.bool_)
    return summarise(NO_KEYS, 1, NO_KEYS, NO_TIMES, nothing, nothing, 1.0).copy()


@inlined
def _insert(rows: np.ndarray, row: int, size: int, time: float, user: float) -> tuple[float, float]:
    """Put an event among the `size` latest ones of a row, and return the one that is left over."""
    for at in range(size):
        kept_time, kept_user = rows[row, _TIMES + at], rows[row, _USERS + at]
        if time > kept_time or (time == kept_time and user > kept_user):
            rows[row, _TIMES + at], rows[row, _USERS + at], time, user = time, user, kept_time, kept_user
    return time, user


@kernel
def summarise(
    rows: Keys, count: int, users: Keys, times: Times, counted: Mask, fresh: Mask, half_life: float
) -> np.ndarray:
    """Return `count` summaries. Each event belongs to the one in `rows`, and they may come in any order.

    Of each item's events by fresh accounts, the latest handful do not count.
    """
    summaries, held_back = np.zeros((count, SUMMARY_WIDTH)), np.empty((count, 2 * _KEPT))
    for row in range(count):
        for at in range(_KEPT):
            summaries[row, _TIMES + at] = held_back[row, _TIMES + at] = UNDATED
        summaries[row, _OLDER_TIME], summaries[row, FIRST_TIME] = UNDATED, np.inf
    for n, row in enumerate(rows):
        time, user = float(times[n]), float(users[n])
        summaries[row, FIRST_TIME] = min(summaries[row, FIRST_TIME], time)
        if not counted[n] or time == UNDATED:
            continue
        if fresh[n]:
            time, user = _insert(held_back, row, HANDFUL, time, user)
        if time > UNDATED:
            time, user = _insert(summaries, row, _KEPT, time, user)
        if time > UNDATED:
            before = summaries[row, _OLDER_TIME]
            summaries[row, _OLDER_TIME] = max(before, time)
            for at, multiple in enumerate(HALF_LIVES):
                older = summaries[row, _OLDER_COUNTS + at]
                decay = np.exp2(-abs(time - before) / (multiple * half_life))
                summaries[row, _OLDER_COUNTS + at] = older * decay + 1 if time > before else older + decay
    return summaries


@kernel
def clock_of(summaries: np.ndarray, rows: np.ndarray) -> float:
    """Return the clock by these summaries' events, or UNDATED if they are of only a handful of people."""
    latest = np.full((1, 2 * _KEPT), float(UNDATED))
    for row in rows:
        for n in range(_KEPT):
            time, user = summaries[row, _TIMES + n], summaries[row, _USERS + n]
            if time <= latest[0, _TIMES + _KEPT - 1]:
                break
            at = 0
            while at < _KEPT - 1 and latest[0, _USERS + at] != user:
                at += 1
            # That is the person's own place, or else the last one. It goes to the later of the two events.
            if time > latest[0, _TIMES + at]:
                _insert(latest, 0, at + 1, time, user)
    return latest[0, _TIMES + _KEPT - 1]  # type: ignore[no-any-return]


@kernel
def counts_at(summaries: np.ndarray, rows: np.ndarray, clock: float, half_life: float) -> np.ndarray:
    """Return the counts by half-life and then by row."""
    counts = np.zeros((len(HALF_LIVES), len(rows)))
    for at, multiple in enumerate(HALF_LIVES):
        rate = math.log(2) / (multiple * half_life)
        for n, row in enumerate(rows):
            older, time = summaries[row, _OLDER_COUNTS + at], summaries[row, _OLDER_TIME]
            counts[at, n] = older * math.exp(rate * min(time - clock, 0)) if older else 0
            for time in summaries[row, _TIMES : _TIMES + _KEPT]:
                if time > UNDATED:
                    counts[at, n] += math.exp(rate * min(time - clock, 0))
    return counts
