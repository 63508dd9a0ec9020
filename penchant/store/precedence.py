"""Newest wins: the one rule by which events of a user and an item replace each other.

An event counts unless a rival is newer, or the pair was deleted or one of its ids erased at that time or
later. So on a tie the later arrival wins, and dated events leave the same rows in whatever order they arrive.
A dismissal stands until it is deleted, since no other event is its rival. Within one file, where nothing is
deleted, this comes to sorting each pair's rows of one kind by time and keeping the last (`files.events`).

`RULE` is read in Python for requests, whose events depend on each other, and as SQL for imports, which would
take four times as long in Python (300,000 ratings into SQLite: 3.8 s of CPU against 1.0 s).
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from penchant.times import UNDATED

EventName: TypeAlias = Literal["rating", "seen", "dismissal", "deletion"]


@dataclass(slots=True)
class StoredTimes:
    """The times of what is stored about one user and one item. None means that there is no such thing."""

    rated_at: int | None = None
    plain_at: int | None = None  # of the newest seen event that is no dismissal
    dismissed_at: int | None = None
    deleted_at: int | None = None
    user_erased_at: int | None = None
    item_erased_at: int | None = None


# The same in SQL: `r` is the pair's rating or seen event, `d` its deletion, `u` the user and `i` the item.
STORED_TIMES = {
    "rated_at": f"CASE WHEN r.user_key IS NOT NULL THEN coalesce(r.rated_at, {UNDATED}) END",
    "plain_at": f"""CASE WHEN r.dismissed THEN r.plain_seen_at
        WHEN NOT r.dismissed THEN coalesce(r.seen_at, {UNDATED}) END""",
    "dismissed_at": f"CASE WHEN r.dismissed THEN coalesce(r.seen_at, {UNDATED}) END",
    "deleted_at": "d.deleted_at",
    "user_erased_at": "u.erased_at",
    "item_erased_at": "i.erased_at",
}


class Bound(NamedTuple):
    """An event comes at least `lead` milliseconds after a stored time, or it is ignored as `otherwise`."""

    time: str
    lead: int
    otherwise: Literal["older", "gone"]


def _bounds(*rivals: str) -> tuple[Bound, ...]:
    removals = (Bound(time, 1, "gone") for time in ("deleted_at", "user_erased_at", "item_erased_at"))
    return *removals, *(Bound(time, 0, "older") for time in rivals)


RULE: dict[EventName, tuple[Bound, ...]] = {
    "rating": _bounds("rated_at"),
    "seen": _bounds("plain_at", "dismissed_at"),
    "dismissal": _bounds("dismissed_at"),
    "deletion": _bounds(),
}


def earliest_time(event: EventName, stored: StoredTimes) -> int:
    """Return the earliest time at which such an event counts."""
    earliest = UNDATED
    for name, lead, _ in RULE[event]:
        if (time := getattr(stored, name)) is not None and time + lead > earliest:
            earliest = time + lead
    return earliest


def when_ignored(event: EventName, at: str) -> str:
    """Return the clauses of a CASE that say why such an event is ignored, if `at` is the SQL for its time."""
    return " ".join(
        f"WHEN {at} < {STORED_TIMES[time]} + {lead} THEN '{otherwise}'"
        for time, lead, otherwise in RULE[event]
    )


def rival_times(event: EventName) -> list[str]:
    """Return the SQL for the times of the stored events that such an event competes with."""
    return [STORED_TIMES[bound.time] for bound in RULE[event] if bound.otherwise == "older"]
