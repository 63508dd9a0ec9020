"""Living through the latest events again, with a model that was trained on those before.

A moment is one person's events of one instant. A question at a moment knows every strictly earlier event, as
the service would: the person's are folded in, and everybody's count in the trends.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Keys, Mask, Offsets, Times
from penchant.interactions import History, Interactions
from penchant.items import ItemColumns
from penchant.model.ensemble import estimate_pairs
from penchant.model.fold_in import fold_in
from penchant.model.histories import history_order
from penchant.model.kernels.sparse import offsets_of
from penchant.model.model import Model, Profile
from penchant.model.popularity import LivePopularity
from penchant.model.query import Query
from penchant.model.scoring import Scorer
from penchant.model.trends import EVENTS_AN_ITEM, DatedEvents
from penchant.times import DAY, UNDATED
from penchant.trainer.evaluation.metrics import TOP

NEVER = np.iinfo(np.int64).max
# A training replays the first of these shares of the events that has enough moments. Of large data, it
# replays only so many events for the first share, and twice as many for the second.
_SHARES, _MOST_EVENTS = (0.1, 0.2), 50_000
_LEAST_MOMENTS, _LEAST_PEOPLE = 500, 20
# So that a few busy people do not decide everything. Newcomers are at most the given share of the moments.
_MOMENTS_A_PERSON, _NEWCOMER_SHARE = 60, 0.25


class Moments(NamedTuple):
    """In order of time. The three offsets are rows of a replay's timeline."""

    users: Keys
    times: Times
    history_starts: Offsets
    starts: Offsets
    ends: Offsets

    def take(self, chosen: slice | np.ndarray) -> "Moments":
        return Moments(*(column[chosen] for column in self))  # type: ignore[arg-type]


class Situation(NamedTuple):
    """A question at a moment, and the items that the person then liked or saw."""

    scorer: Scorer
    profile: Profile
    query: Query
    liked: Keys


@dataclass(frozen=True, slots=True)
class Replay:
    cut: int  # the events up to this time are the past
    timeline: DatedEvents  # all picks of the people who have any after the cut, by user and time
    # By row: a seen event gives way to its pair's rating after this time.
    replaced_after: Times
    is_liked: Mask  # and new to the person, so that a list could have held it
    moments: Moments  # all after the cut
    dismissals: Interactions
    # By item: it can be listed after this time.
    available_after: Times

    @classmethod
    def of(cls, data: Interactions, cut: int, least_like: float, available_after: Times) -> Self:
        """An item is available from its first event on too, unless `available_after` says NEVER."""
        picks, available_after = data.picks, available_after.copy()
        is_hidden = available_after == NEVER
        np.minimum.at(available_after, picks.items, picks.times)
        available_after[is_hidden] = NEVER
        picks = picks.take(
            (np.bincount(picks.users[picks.times > cut], minlength=data.user_count) > 0)[picks.users]
        )
        timeline, replaced_after, is_repeat = _timeline_of(picks)
        users, times = timeline.users, timeline.times
        bounds = np.flatnonzero(
            np.concatenate(([True], (users[1:] != users[:-1]) | (times[1:] != times[:-1]), [True]))
        )
        starts = bounds[:-1]
        moments = Moments(
            users[starts],
            times[starts],
            offsets_of(users, data.user_count)[users[starts]],
            starts,
            bounds[1:],
        )
        moments = moments.take(moments.times > cut)
        moments = moments.take(np.argsort(moments.times, kind="stable"))
        is_liked = ~(timeline.values < least_like) & ~is_repeat
        return cls(cut, timeline, replaced_after, is_liked, moments, data.dismissals, available_after)

    @property
    def event_count(self) -> int:
        return int((self.moments.ends - self.moments.starts).sum())

    def until(self, time: int) -> Self:
        return replace(self, moments=self.moments.take(self.moments.times <= time))

    def since(self, time: int) -> Self:
        return replace(self, moments=self.moments.take(self.moments.times > time))

    def questions(self, most: int, random: np.random.Generator) -> Moments:
        """Choose among the moments at which something was liked."""
        moments, likes = self.moments, np.append(0, self.is_liked.cumsum())
        chosen = random.permutation(np.flatnonzero(likes[moments.ends] > likes[moments.starts]))
        chosen = chosen[_places_in_group(moments.users[chosen]) < _MOMENTS_A_PERSON]
        is_first = (moments.starts == moments.history_starts)[chosen]
        newcomers = chosen[is_first][: max(int(_NEWCOMER_SHARE * most), most - np.count_nonzero(~is_first))]
        return moments.take(np.sort(np.append(newcomers, chosen[~is_first][: most - len(newcomers)])))

    def situations(self, model: Model, scorer: Scorer, questions: Moments) -> Iterator[Situation]:
        """Yield each question in turn. The next one changes what this one's scorer and query hold."""
        timeline, popularity = self.timeline, LivePopularity(model.graph, model.histories, model.trends)
        future = _Future(timeline, self.replaced_after, self.cut)
        allowed = np.zeros(len(self.available_after), np.bool_)
        arrivals = np.argsort(self.available_after, kind="stable")
        arrived = np.append(0, self.available_after[arrivals].searchsorted(questions.times)).tolist()
        for n, (user, time, first, start, end) in enumerate(
            zip(*(one.tolist() for one in questions), strict=True)
        ):
            allowed[arrivals[arrived[n] : arrived[n + 1]]] = True
            if len(touched := future.advance(time)):
                popularity.update(len(allowed), popularity.gather(future.events_of, touched)[0])
            items, _, values, times = timeline.take(
                first + np.flatnonzero(self.replaced_after[first:start] >= time)
            )
            history = History(items, values, times[times > UNDATED])
            if len(self.dismissals):
                own = self.dismissals.take(slice(*self.dismissals.users.searchsorted([user, user + 1])))
                history.dismissed = own.items[own.times < time]
            yield Situation(
                scorer._replace(popularity=popularity.now),
                model.fold_in(history),
                Query(TOP, allowed, at=time),
                timeline.items[start:end][self.is_liked[start:end]],
            )

    def ratings(self) -> tuple[np.ndarray, Offsets]:
        """Return the timeline's rows of the moments' ratings, in order, and the moment of each."""
        moments = self.moments
        order = np.argsort(moments.starts)
        rows, owners = _ranges(moments.starts[order], moments.ends[order])
        is_rating = ~np.isnan(self.timeline.values[rows])
        return rows[is_rating], order[owners[is_rating]]

    def held_out(self, like: Interactions) -> tuple[Interactions, np.ndarray]:
        """Return the `ratings` with the counts and scale of other data, and the order that sorts them so."""
        items, users, values, _ = self.timeline.take(self.ratings()[0])
        order = np.lexsort((items, users))
        sizes = {"user_count": like.user_count, "item_count": like.item_count}
        return Interactions.of(users[order], items[order], values[order], scale=like.scale, **sizes), order

    def estimates(self, model: Model, shifts: np.ndarray, budget: int) -> np.ndarray:
        """Return a row (rating, low, high) for each of the `ratings`.

        About `budget` events are folded in, so a person's factors may serve for a few moments in a row.
        """
        (rows, owners), moments = self.ratings(), self.moments
        is_new = np.diff(owners, prepend=-1) != 0
        asked = moments.take(owners[is_new])
        stride = int((asked.starts - asked.history_starts + 100).sum() // budget) + 1
        is_solved = _places_in_group(asked.users) % stride == 0
        solved, timeline = asked.take(is_solved), self.timeline
        table = fold_in(
            model.ensemble, model.prior, solved.history_starts, solved.starts, timeline.items, timeline.values
        )
        users = (is_solved.cumsum() - 1)[is_new.cumsum() - 1].astype(np.int32)
        return estimate_pairs(model.ensemble, table, users, timeline.items[rows], shifts, *model.scale_ends)


def availability(catalogue: Sequence[ItemColumns], item_count: int) -> Times:
    """Return, by key, the time from which the catalogue has had an entry."""
    found = np.full(item_count, NEVER - 1)
    for page in catalogue:
        has_entry = (page.catalogued_at >= 0) & (page.keys < item_count)
        found[page.keys[has_entry]] = page.catalogued_at[has_entry]
    return found


def choose_cut(picks: Interactions) -> int | None:
    """Return the time after which a training replays the events, or None if that would show too little."""
    picks = picks.without_rated_seen(keep_earlier=True)
    if not picks.is_dated or np.ptp(dated := picks.times[picks.times > UNDATED]) < DAY:
        return None
    for share in _SHARES:
        count = min(round(share * len(picks)), _MOST_EVENTS * share / _SHARES[0], len(dated) // 2)
        cut = int(np.quantile(dated, 1 - count / len(dated), method="lower"))
        future = picks.take(picks.times > cut)
        order = np.lexsort((future.times, future.users))
        users, times = future.users[order], future.times[order]
        is_new = (np.diff(users, prepend=-1) != 0) | (np.diff(times, prepend=0) != 0)
        moments = np.bincount(users[is_new], minlength=picks.user_count)
        # A newcomer's first moment says nothing of how one pick follows another.
        moments -= (moments > 0) & (
            np.bincount(picks.users[picks.times <= cut], minlength=picks.user_count) == 0
        )
        if (
            np.count_nonzero(moments) >= _LEAST_PEOPLE
            and moments.clip(max=_MOMENTS_A_PERSON).sum() >= _LEAST_MOMENTS
        ):
            return cut
    return None


def _timeline_of(picks: Interactions) -> tuple[DatedEvents, Times, Mask]:
    """Return the picks by user and time, each one's `replaced_after`, and whether it replaces another."""
    picks = picks.without_rated_seen(keep_earlier=True)
    seen, first_seen = picks.seen, len(picks.ratings)
    ratings = picks.find(seen.users, seen.items)
    rows, ratings = first_seen + np.flatnonzero(ratings >= 0), ratings[ratings >= 0]
    replaced_after, is_repeat = np.full(len(picks), NEVER), np.zeros(len(picks), np.bool_)
    replaced_after[rows], is_repeat[ratings] = picks.times[ratings], True
    order = history_order(picks)
    timeline = DatedEvents(picks.items, picks.users, picks.values, picks.times).take(order)
    return timeline, replaced_after[order], is_repeat[order]


class _Future:
    """The events after the cut, of which those before a time have happened."""

    def __init__(self, timeline: DatedEvents, replaced_after: Times, cut: int) -> None:
        self._timeline, self._replaced_after, self._now = timeline, replaced_after, cut
        rows = np.flatnonzero(timeline.times > cut)
        rows = rows[np.argsort(timeline.times[rows], kind="stable")]
        self._times, self._items = timeline.times[rows], timeline.items[rows]
        self._by_item = rows[np.argsort(self._items, kind="stable")]
        self._starts = offsets_of(self._items, 0)
        self._ends = self._starts.copy()

    def advance(self, time: int) -> Keys:
        """Let the events before a time happen, and return their items."""
        items = self._items[slice(*self._times.searchsorted([self._now, time]))]
        np.add.at(self._ends, items, 1)
        self._now = time
        return np.unique(items)

    def events_of(self, items: list[int], after: int) -> DatedEvents:
        ends = self._ends[items]
        rows = self._by_item[_ranges(np.maximum(self._starts[items], ends - EVENTS_AN_ITEM), ends)[0]]
        return self._timeline.take(rows[self._replaced_after[rows] >= self._now])


def _ranges(starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """Return the numbers of all the ranges, and which range each is of."""
    sizes = ends - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.arange(len(owners)) + (ends - sizes.cumsum())[owners], owners


def _places_in_group(groups: Keys) -> Offsets:
    """Return, for each entry, how many earlier ones are equal to it."""
    order = np.argsort(groups, kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return places
