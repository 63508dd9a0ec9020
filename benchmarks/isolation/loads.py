"""Each load: a heavy client, its ordinary counterpart, and what the other caller asks meanwhile."""

import random
from collections.abc import Callable
from itertools import chain, count, cycle, islice, product, repeat
from string import ascii_letters
from typing import NamedTuple

from benchmarks.connection import request
from benchmarks.isolation.clients import CLOSED, Unread
from benchmarks.isolation.data import ATTRIBUTE_NAMES, AVID_USER, ITEMS, USERS, Data, entry

_CATALOGUE = Data(described_items=50_000)
_EDITED_ITEMS = 10_000
# Any heavy client may be told to wait, or be cut off.
_TURNED_AWAY = {408, 429, 503, CLOSED}


def predicts(connection, turn):
    return connection.seconds_for(f"GET /predict/{turn % USERS}/{turn % ITEMS}")


def asks_for_the_week(connection, turn):
    return connection.seconds_for("GET /popular?days=7")


def is_folded_in(connection, turn):
    """Only the read is timed, since the write waits for a disk."""
    connection.seconds_for("POST /ratings", _rating(USERS - 1, turn))
    return connection.seconds_for(f"GET /recommend/{USERS - 1}")


def _rating(user, turn):
    return {"user": user, "item": turn % 20, "rating": 1 + turn // 20 % 5}


def lists(target, number):
    return cycle([request(target.key, f"GET /recommend/{user}") for user in range(number, number + 100)])


def pipelines(target, number):
    one = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\nAccept: text/xml\r\n\r\n"
    return repeat(Unread(one * ((1 << 20) // len(one))), 29)


def stops_halfway(target, number):
    """In turn: sends nothing, most of a large head, and most of a large body."""
    head = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\nCookie: " + b"x" * (400 << 10)
    body = request(target.public_key, "POST /recommend", {"items": ["x" * (900 << 10)]})[:-10]
    yield Unread([b"", head, body][number % 3])


def visits(target, number):
    return repeat(request(target.public_key, "POST /recommend", {"ratings": [{"item": number, "rating": 5}]}))


def _unknown_fields(size):
    return dict.fromkeys(map("".join, islice(product(ascii_letters, repeat=4), size)), 0)


def posts_unknown_fields(target, number):
    return repeat(request(target.public_key, "POST /recommend", _unknown_fields(99_000)))


def posts_a_huge_body(target, number):
    return repeat(request(target.key, "POST /predict", _unknown_fields(1_740_000)))


def filters(target, number):
    return (request(target.public_key, f"GET /popular?where=a0%3E{turn % 100}") for turn in count())


def _many_conditions(turn):
    """No two requests are alike, and ten in a row name every attribute."""
    names = (number % ATTRIBUTE_NAMES for number in range(100 * turn, 100 * turn + 100))
    conditions = (f"a{name}%3E-{turn}" if name % 2 else f"a{name}={turn % 100}" for name in names)
    return f"GET /popular?where={'&where='.join(conditions)}"


def filters_by_everything(target, number):
    return (request(target.public_key, _many_conditions(turn)) for turn in count())


def filters_and_edits(target, number):
    rng = random.Random(0)
    batches = ([entry(item, rng) for item in range(_EDITED_ITEMS)] for _ in range(2))
    edits = cycle([request(target.key, "PATCH /items", batch) for batch in batches])
    return chain.from_iterable(zip(filters(target, number), edits, strict=True))


def keeps_to_a_week(target, number):
    return repeat(request(target.public_key, "GET /popular?days=7"))


def varies_days(target, number):
    rng = random.Random(number)
    return (request(target.public_key, f"GET /popular?days={rng.randint(1, 365)}") for _ in count())


def writes_and_reads(target, number, user=None):
    user = number if user is None else user
    for turn in count(20 * number):
        yield request(target.key, "POST /ratings", _rating(user, turn))
        yield request(target.key, f"GET /recommend/{user}")


def writes_and_reads_as_the_avid_user(target, number):
    return writes_and_reads(target, number, AVID_USER)


class Load(NamedTuple):
    clients: int
    heavy: Callable
    ordinary: Callable
    other_caller: Callable = predicts
    data: Data = Data()
    statuses: tuple[int, ...] = (200,)
    # Requests that a public key makes before the heavy clients start.
    prelude: tuple[str, ...] = ()

    def expects(self, status):
        """Any other answer means that the heavy clients did not ask what they were meant to."""
        return status in self.statuses or status in _TURNED_AWAY


LOADS = {
    "pipelining": Load(1, pipelines, lists),
    "half-sent": Load(300, stops_halfway, lists),
    "unknown-fields": Load(16, posts_unknown_fields, visits, statuses=(413, 422)),
    "huge-body": Load(1, posts_a_huge_body, lists, statuses=(413, 422)),
    "conditions": Load(1, filters_by_everything, filters, data=_CATALOGUE),
    "edits-after-conditions": Load(
        1, filters_and_edits, filters_and_edits, data=_CATALOGUE, prelude=(_many_conditions(0),)
    ),
    "days": Load(8, varies_days, keeps_to_a_week, asks_for_the_week, Data(ratings=1_000_000)),
    "avid-user": Load(
        8, writes_and_reads_as_the_avid_user, writes_and_reads, is_folded_in, Data(avid_ratings=100_000)
    ),
}
