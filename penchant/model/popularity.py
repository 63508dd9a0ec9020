"""What everybody picks, of all time and lately: the model's counts, plus the events since its training."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Floats, Keys, Mask, extended
from penchant.model import trends as summaries
from penchant.model.histories import UserHistories
from penchant.model.item_graph import BLOCK, LEAST_POPULARITY, SHIFT, ItemGraph, is_muted, rank_of
from penchant.model.kernels.vectors import LANES, kernel, larger, largest, load
from penchant.model.trends import HALF_LIVES, LAST_TIME, SUMMARY_WIDTH, DatedEvents, Trends

# The rows of the table. All but the last are signals of what a person will pick.
ALL_TIME, FIRST_PICKS, TRENDS = 0, 1, 2
FIRST_TIME = TRENDS + len(HALF_LIVES)
# The table's counts are those at an origin, which follows the clock in steps of this many half-lives.
_ORIGIN_STEP = 32
# An event that arrives after the training counts at once if it is at most this many half-lives too late.
_LATE = 30
_ITEMS_A_QUERY = 250
# Returns the latest EVENTS_AN_ITEM events of each of these items, among those after a time.
EventsOf: TypeAlias = Callable[[list[int], int], DatedEvents]
# Returns which of some events count.
View: TypeAlias = Callable[[DatedEvents], Mask]


class Popularity(NamedTuple):
    table: Floats  # (rows, ranks), in whole blocks
    peaks: Floats  # (signals, blocks): the highest value of each block
    # By row. For a signal: its highest value, and the value of one event. Else: the clock.
    tops: Floats
    units: Floats


class Activity(NamedTuple):
    """What has happened to some items since the training."""

    items: Keys  # those that were looked at
    active: Keys  # those of them that have events
    summaries: np.ndarray  # of those


NO_ACTIVITY = Activity(NO_KEYS, NO_KEYS, np.zeros((0, SUMMARY_WIDTH)))


class LivePopularity:
    """Its state depends on what the events are now, and not on how it came to know them.

    So replicas agree, and a deletion takes back all that its event did.
    """

    def __init__(self, graph: ItemGraph, histories: UserHistories, trends: Trends) -> None:
        self._graph, self._histories, self._trends = graph, histories, trends
        # The items with events since the training have rows here, which they keep. The first is of no item.
        self._items, self._summaries = np.full(1, -1, np.int32), summaries.of_nothing()
        self._last_times, self._rows = self._summaries[:, LAST_TIME].copy(), NO_KEYS
        self._clock = self._origin = trends.clock
        self._rebuild(len(graph.ranks))

    def gather(
        self, events_of: EventsOf, items: Keys, views: Sequence[View | None] = (None,)
    ) -> list[Activity]:
        """Read the rising items' events, and summarise them for each view. None sees all. Nothing changes."""
        trends, parts = self._trends, []
        after = max(int(trends.clock - _LATE * trends.half_life), 0)
        for start in range(0, max(len(items), 1), _ITEMS_A_QUERY):
            events = events_of(items[start : start + _ITEMS_A_QUERY].tolist(), after)
            events = events.take(~summaries.are_known(self._histories, events.users, events.items))
            parts.append([self._of(events.take(view(events)) if view else events) for view in views])
        return [
            Activity(items, *map(np.concatenate, zip(*view, strict=True)))
            for view in zip(*parts, strict=True)
        ]

    def update(self, size: int, activity: Activity, muted: Keys = NO_KEYS) -> None:
        """Take in the activity, for a catalogue of `size` keys. The `muted` items' muting changed."""
        if size > self.now.table.shape[1]:
            self._rebuild(size + size // 8)
        self._rows = extended(self._rows, max(size, len(self._rows)), 0)
        changed = np.concatenate((activity.items[self._rows[activity.items] > 0], activity.active))
        if len(changed):
            changed = np.concatenate((changed, self._record(changed, activity)))
        trends = self._trends
        step = _ORIGIN_STEP * trends.half_life
        if (origin := trends.clock + (self._clock - trends.clock) // step * step) != self._origin:
            self._origin = origin
            self._rebuild(self.now.table.shape[1])
        elif len(changed) or len(muted):
            self._refresh(self.now.table, self.now.peaks, np.concatenate((changed, muted)))

    def _of(self, events: DatedEvents) -> tuple[Keys, np.ndarray]:
        items, rows = np.unique(events.items, return_inverse=True)
        counted = ~(events.values <= self._graph.like_threshold)
        fresh = summaries.are_fresh(self._histories, events.users, events.times)
        parts = rows.astype(np.int32), len(items), events.users, events.times, counted, fresh
        return items, summaries.summarise(*parts, self._trends.half_life)

    def _record(self, changed: Keys, activity: Activity) -> Keys:
        """Replace the items' summaries and move the clock. Return the items whose counts that moves."""
        new = activity.active[self._rows[activity.active] == 0]
        if len(new):
            first, count = len(self._items), len(self._items) + len(new)
            self._items, self._last_times = (
                extended(self._items, count, 0),
                extended(self._last_times, count, 0),
            )
            self._summaries = extended(self._summaries, count, 0)
            self._items[first:], self._rows[new] = new, np.arange(first, count)
        rows = self._rows[changed]
        self._summaries[rows] = self._summaries[0]
        self._summaries[self._rows[activity.active]] = activity.summaries
        self._last_times[rows] = self._summaries[rows, LAST_TIME]
        # The clock rests on the events from it on, unless some of those have been deleted.
        for least in (self._clock, self._trends.clock):
            ahead = np.flatnonzero(self._last_times >= least)
            if (clock := summaries.clock_of(self._summaries, ahead)) >= least:
                break
        before, self._clock = self._clock, max(clock, self._trends.clock)
        return NO_KEYS if before == self._clock else self._items[ahead]

    def _rebuild(self, size: int) -> None:
        """Searches on other threads keep the table that they have."""
        blocks = (size + BLOCK - 1) >> SHIFT
        table = np.zeros((FIRST_TIME + 1, blocks << SHIFT), np.float32)
        peaks = np.zeros((FIRST_TIME, blocks), np.float32)
        self._refresh(table, peaks, np.arange(blocks << SHIFT, dtype=np.int32))

    def _refresh(self, table: Floats, peaks: Floats, items: Keys) -> None:
        trends = self._trends
        rows = (
            self._rows.take(items, mode="clip") * (items < len(self._rows)) if len(self._rows) else items * 0
        )
        live = np.flatnonzero(rows)
        counts = summaries.counts_at(
            self._summaries, rows[live].astype(np.int64), self._clock, trends.half_life
        )
        first_times = (self._summaries[rows[live], summaries.FIRST_TIME] - trends.clock) / trends.half_life
        half_lives = trends.half_life * np.array(HALF_LIVES)
        units, kept = (
            np.exp2((self._clock - self._origin) / half_lives),
            np.exp2((trends.clock - self._origin) / half_lives),
        )
        _write(
            table, peaks, self._graph, trends, items, kept, items[live], counts * units[:, None], first_times
        )
        now = (self._clock - trends.clock) / trends.half_life
        tops = np.append(peaks.max(axis=1), now).astype(np.float32)
        self.now = Popularity(table, peaks, tops, np.array([1, 1, *units], np.float32))


@kernel
def _write(
    table: Floats,
    peaks: Floats,
    graph: ItemGraph,
    trends: Trends,
    items: Keys,
    kept: np.ndarray,
    live_items: Keys,
    counts: np.ndarray,
    first_times: np.ndarray,
) -> None:
    """Set the items' columns: to the share `kept` of the model's counts, plus the live items' own."""
    is_stale, live = np.zeros(peaks.shape[1], np.bool_), 0
    for item in items:
        rank = rank_of(graph, item)
        is_trained = rank < len(graph.ranks) and not is_muted(graph, rank)
        is_dated = is_trained and len(trends.first_times) > 0
        is_live = live < len(live_items) and live_items[live] == item
        table[ALL_TIME, rank] = graph.popularity[rank] if is_trained else LEAST_POPULARITY
        table[FIRST_PICKS, rank] = trends.first_picks[rank] if is_dated else 0
        for at in range(len(HALF_LIVES)):
            trained = kept[at] * trends.counts[at, rank] if is_dated else 0.0
            count = trained + counts[at, live] if is_live else trained
            # Arithmetic on the smallest floats is slow.
            table[TRENDS + at, rank] = count if count > 1e-12 else 0
        first_time = trends.first_times[rank] if is_dated else np.inf
        table[FIRST_TIME, rank] = min(first_time, first_times[live]) if is_live else first_time
        is_stale[rank >> SHIFT], live = True, live + is_live
    for block in range(len(is_stale)):
        for row in range(len(peaks) if is_stale[block] else 0):
            at = row * table.shape[1] + (block << SHIFT)
            peak = load(table, at)
            for lane in range(LANES, BLOCK, LANES):
                peak = larger(peak, load(table, at + lane))
            peaks[row, block] = largest(peak)
