"""Loading every interaction into arrays.

The database joins each column of a part into one text, and NumPy parses it. That is five times as fast as
the drivers' rows, and holds no Python object for a rating.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, Table, Text, case, cast, func, select

from penchant.interactions import Interactions, Kind
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.ratings import KIND_OF_SEEN
from penchant.store.state import State, read_state
from penchant.times import UNDATED

_ROWS_A_PART = 2_000_000

_Part = dict[str, NDArray[Any]]


def load_interactions(store: Store, *, fresh_after: int | None = None) -> tuple[Interactions, State]:
    """Return all ratings and seen events, and the state at which they were read.

    `fresh_after` is a revision: events written later are marked as fresh.
    """
    ratings, seen = tables.ratings.c, tables.seen.c
    parts: dict[Kind, list[_Part]] = {kind: [] for kind in Kind}
    with store.patient().read() as connection:
        state = read_state(connection)

        def read(table: Table, value: ColumnElement[int], time: ColumnElement[int]) -> Iterator[_Part]:
            value_and_mark = 2 * value
            if fresh_after is not None:
                value_and_mark += case((table.c.revision > fresh_after, 1), else_=0)
            columns = {"values": value_and_mark, "times": func.coalesce(time + 1, 0)}
            for part in _read_parts(connection, state, table, columns):
                values, times = part["values"], part["times"]
                part["values"], part["fresh"] = values >> 1, (values & 1).astype(np.bool_)
                part["times"] = (
                    np.where(times, times - 1, UNDATED)
                    if times.any()
                    else np.broadcast_to(UNDATED, len(times))
                )
                yield part

        unit = state.scale.steps_a_point
        for part in read(
            tables.ratings, cast(func.round(ratings.rating * unit), BigInteger), ratings.rated_at
        ):
            part["values"] = (part["values"] / unit).astype(np.float32)
            parts[Kind.RATING].append(part)
        for part in read(tables.seen, KIND_OF_SEEN, seen.seen_at):
            kinds = part.pop("values")
            for kind in (Kind.SEEN, Kind.DISMISSAL):
                own = {name: column[kinds == kind] for name, column in part.items()}
                parts[kind].append(own | {"values": np.broadcast_to(np.float32(np.nan), len(own["users"]))})
    is_dated = any(part["times"].max(initial=UNDATED) > UNDATED for own in parts.values() for part in own)
    sizes = [sum(len(part["users"]) for part in own) for own in parts.values()]
    # Each column's parts are let go as soon as they are joined.
    columns = {
        name: np.concatenate([part.pop(name) for own in parts.values() for part in own])
        for name in list(parts[Kind.RATING][0])
        if {"fresh": fresh_after is not None, "times": is_dated}.get(name, True)
    }
    if any(sizes[1:]):
        columns["kinds"] = np.repeat(np.array(list(parts), np.uint8), sizes)
    data = Interactions.of(
        **columns, scale=state.scale, user_count=state.user_count, item_count=state.item_count
    )
    return data, state


def has_picks(connection: Connection) -> bool:
    """Whether there is a rating or a seen event to learn from."""
    seen = select(tables.seen).where(~tables.seen.c.dismissed)
    return bool(connection.scalar(select(select(tables.ratings).exists() | seen.exists())))


def _read_parts(
    connection: Connection, state: State, table: Table, columns: dict[str, ColumnElement[int]]
) -> Iterator[_Part]:
    """Yield the table's users, items and `columns`, in order of user and item."""
    span = max(state.item_count, 1)
    pair = cast(table.c.user_key, BigInteger) * span + table.c.item_key
    joined = select(
        *(func.aggregate_strings(cast(column, Text), ",") for column in (pair, *columns.values()))
    )
    for first, end in _user_ranges(connection, state, table):
        texts = connection.execute(joined.where(table.c.user_key >= first, table.c.user_key < end)).one()
        pairs, *rest = (np.fromstring(text or "", np.int64, sep=",") for text in texts)
        # SQLite stores the rows in order. PostgreSQL has them in long ordered runs, which this sort merges.
        if (pairs[1:] < pairs[:-1]).any():
            order = np.argsort(pairs, kind="stable")
            pairs, rest = pairs[order], [column[order] for column in rest]
        users, items = (keys.astype(np.int32) for keys in np.divmod(pairs, span))
        yield {"users": users, "items": items} | dict(zip(columns, rest, strict=True))


def _user_ranges(connection: Connection, state: State, table: Table) -> Iterator[tuple[int, int]]:
    user, first = table.c.user_key, 0
    # No table has more rows than there were events.
    while state.event_count > _ROWS_A_PART:
        last = connection.scalar(
            select(user).where(user >= first).order_by(user).offset(_ROWS_A_PART).limit(1)
        )
        if last is None:
            break
        yield first, last + 1
        first = last + 1
    yield first, state.user_count
