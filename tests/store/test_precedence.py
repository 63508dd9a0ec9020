"""Dated events leave the same data in whatever order they arrive, posted or imported."""

import random
from itertools import count
from typing import NamedTuple

import pytest

from penchant.files.importing import Import
from penchant.files.options import ReadOptions
from penchant.store.bulk.dumps import all_items, all_pairs
from penchant.store.bulk.merging import RATINGS, SEEN
from penchant.store.erasure import erase_items, erase_users
from penchant.store.events import Deletion, Rating, Seen
from penchant.store.id_allocator import user_ids
from tests.support.stored import write

START = 1_600_000_000_000
USERS, ITEMS = "abc", "xyz"


class Event(NamedTuple):
    kind: str
    user: str
    item: str
    at: int
    stars: int


def story(chance):
    """Few ids and few times, so that events collide and tie."""
    kinds = chance.choices(["rating", "seen", "dismissal", "deletion"], [3, 3, 2, 2], k=chance.randint(2, 24))
    kinds += chance.choice([[], [], ["user erasure"], ["item erasure"]])
    return [
        Event(
            kind,
            chance.choice(USERS),
            chance.choice(ITEMS),
            START + chance.randrange(6),
            chance.randint(1, 5),
        )
        for kind in kinds
    ]


def by_the_rule(arrivals):
    """Play the events in the order in which they happened, where an erasure is now and so comes last.

    On a tie, a deletion follows the rest, which follow in the order of their arrival.
    """
    ratings, seen = {}, {}
    for kind, user, item, at, stars in sorted(
        arrivals, key=lambda event: ("erasure" in event.kind, event.at, event.kind == "deletion")
    ):
        was_dismissed = seen.get((user, item), [False])[0]
        if kind == "rating":
            ratings[user, item] = stars, at
        elif kind == "dismissal" or (kind == "seen" and not was_dismissed):
            seen[user, item] = kind == "dismissal", at
        elif kind != "seen":
            gone = {"deletion": {user, item}, "user erasure": {user}, "item erasure": {item}}[kind]
            ratings, seen = (
                {pair: row for pair, row in rows.items() if not gone <= set(pair)} for rows in (ratings, seen)
            )
    return ratings, seen, {id for pair in (*ratings, *seen) for id in pair}


def send(store, file, way, events):
    if way == "user erasure":
        erase_users(store, [event.user for event in events])
    elif way == "item erasure":
        erase_items(store, [event.item for event in events])
    elif way == "post":
        write(store, *map(posted, events))
    else:
        value = "rating" if way == "ratings" else "dismissed"
        rows = [
            f"{e.user},{e.item},{e.stars if way == 'ratings' else e.kind == 'dismissal'},{e.at}"
            for e in events
        ]
        file.write_text("\n".join([f"user,item,{value},time", *rows]))
        Import(file, ReadOptions(subject=way)).run(store)


def posted(event):
    kind, user, item, at, stars = event
    if kind == "rating":
        return Rating(user, item, stars, at)
    return Deletion(user, item, at) if kind == "deletion" else Seen(user, item, kind == "dismissal", at)


def stored(store):
    ratings, seen = (
        {(u, i): (value, at) for u, i, value, at in all_pairs(store, one)} for one in (RATINGS, SEEN)
    )
    users = {id for _, id in user_ids(store, 0, store.state().user_count)}
    return ratings, seen, users | {item.id for item in all_items(store)}


def test_any_order_of_arrival_leaves_what_the_order_of_time_would(store, tmp_path):
    chance, names = random.Random(0), count()
    ways = {"rating": "ratings", "seen": "seen", "dismissal": "seen", "deletion": "post"}
    schedule = ["post", "ratings", "seen", "user erasure", "item erasure"] * 5
    turns, expected = [[] for _ in schedule], ({}, {}, set())
    # Each story is told in five orders. All share the turns, each under ids of its own.
    for events in [events for events in (story(chance) for _ in range(60)) for _ in range(5)]:
        name, arrivals = next(names), []
        for event in chance.sample(events, len(events)):
            allowed = (event.kind,) if "erasure" in event.kind else ("post", ways[event.kind])
            turn = chance.choice([turn for turn, way in enumerate(schedule) if way in allowed])
            turns[turn].append(event._replace(user=f"{event.user}{name}", item=f"{event.item}{name}"))
            arrivals.append((turn, turns[turn][-1]))
        arrivals.sort(key=lambda arrival: arrival[0])
        for whole, part in zip(expected, by_the_rule([event for _, event in arrivals]), strict=True):
            whole.update(part)
    for way, events in zip(schedule, turns, strict=True):
        send(store, tmp_path / "events.csv", way, events)
    assert stored(store) == expected


@pytest.mark.parametrize("way", ["post", "seen"])
def test_a_plain_event_outlasts_the_deletion_of_the_dismissal_before_it(store, tmp_path, way):
    for kind, at in ("seen", 3), ("dismissal", 1):
        send(store, tmp_path / "events.csv", way, [Event(kind, "ann", "dune", START + at, 0)])
    assert stored(store)[1] == {("ann", "dune"): (True, START + 1)}
    write(store, Deletion("ann", "dune", START + 2))
    assert stored(store)[1] == {("ann", "dune"): (False, START + 3)}
