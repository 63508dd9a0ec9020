"""Which questions a replay asks, what a contender knows by then, and how its lists are judged.

A contender has three methods:

    observe(events, entries)    the next events, and the catalogue entries of the items that are new in them
    train()                     before each round
    recommend(user, time)       {(name, setting): items}, as one training may serve several settings
"""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

TOP = 10
# Where each round begins, as a share of the log's events.
ROUND_STARTS = (0.8, 0.85, 0.9, 0.95)
RETURN_SECONDS = 3600
WITH_HISTORY, RETURNS, NEWCOMERS = GROUPS = ("With a history", "Back after an hour", "Newcomers")
# A round asks about a sample of its moments, in which no one user weighs much.
MOST_MOMENTS = {WITH_HISTORY: 2500, NEWCOMERS: 500}
MOST_OF_ONE_USER = 20


@dataclass(frozen=True)
class Moment:
    """One user's events of one timestamp. `away` is the seconds since their last, or None for a newcomer."""

    user: int
    time: int
    away: int | None
    likes: set[int] = field(default_factory=set)

    @property
    def groups(self):
        if self.away is None:
            return [NEWCOMERS]
        return [WITH_HISTORY, RETURNS] if self.away >= RETURN_SECONDS else [WITH_HISTORY]


@dataclass(frozen=True)
class Round:
    start_time: int
    moments: list[Moment]


@dataclass(frozen=True)
class Result:
    """One setting's mean NDCG in each group, and the processor seconds of its first training."""

    name: str
    setting: str
    ndcg: dict[str, float]
    seconds: float


def plan_rounds(events):
    starts = [int(events.times[int(share * len(events))]) for share in ROUND_STARTS]
    moments, random = _moments_since(events, starts[0]), np.random.default_rng(0)
    return [
        Round(start, _sample([one for one in moments if start <= one.time < end], random))
        for start, end in pairwise([*starts, np.inf])
    ]


def _moments_since(events, start_time):
    moments, last_times = {}, {}
    columns = (column.tolist() for column in (events.users, events.items, events.liked, events.times))
    for user, item, liked, time in zip(*columns, strict=True):
        if time >= start_time:
            away = time - last_times[user] if user in last_times else None
            moment = moments.setdefault((user, time), Moment(user, time, away))
            if liked:
                moment.likes.add(item)
        last_times[user] = time
    return list(moments.values())


def _sample(moments, random):
    """Draw a round's moments, and return those that have a like to foresee, in order of time."""
    drawn, by_user, by_group = [], Counter(), Counter()
    for index in random.permutation(len(moments)):
        moment = moments[index]
        group = moment.groups[0]
        if by_user[moment.user] < MOST_OF_ONE_USER and by_group[group] < MOST_MOMENTS[group]:
            by_user[moment.user] += 1
            by_group[group] += 1
            drawn.append(moment)
    return sorted((moment for moment in drawn if moment.likes), key=lambda moment: moment.time)


def ndcg(items, likes):
    """Σ 1 / log₂(1 + rank) over the likes in the top ten, as a share of the most that a list could get."""
    if len(set(items)) != len(items):
        raise ValueError(f"A list has an item twice: {items}")
    discounts = 1 / np.log2(1 + np.arange(1, TOP + 1))
    hits = [place for place, item in enumerate(items[:TOP]) if item in likes]
    return float(discounts[hits].sum() / discounts[: len(likes)].sum())


def replay(log, rounds, contender):
    """Return a Result for each of the contender's settings."""
    unsent, described = log.events, dict(log.catalogue)

    def advance_to(time):
        nonlocal unsent
        if count := np.searchsorted(unsent.times, time):
            events, unsent = unsent[:count], unsent[count:]
            entries = {item: described.pop(item) for item in events.items.tolist() if item in described}
            contender.observe(events, entries)

    seconds, gains = [], defaultdict(lambda: defaultdict(list))
    for one in rounds:
        advance_to(one.start_time)
        seconds.append(_processor_seconds(contender.train))
        for moment in one.moments:
            advance_to(moment.time)
            for label, items in contender.recommend(moment.user, moment.time).items():
                gain = ndcg(items, moment.likes)
                for group in moment.groups:
                    gains[label][group].append(gain)
    return [
        Result(*label, {group: float(np.mean(values)) for group, values in groups.items()}, seconds[0])
        for label, groups in gains.items()
    ]


def _processor_seconds(action):
    """Count this process, and the commands that the action runs to their end."""
    before = sum(os.times()[:4])
    action()
    return sum(os.times()[:4]) - before
