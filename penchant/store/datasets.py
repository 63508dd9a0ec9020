"""Loading every rating into arrays.

The database joins each column of a part into one text, and NumPy parses it. That is five times as fast as
the drivers' rows, and holds no Python object for a rating.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, Table, Text, case, cast, func, select

from penchant.dataset import Dataset, Pairs
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.state import State, read_state
from penchant.times import UNDATED

_ROWS_A_PART = 2_000_000
# Values travel as whole numbers of this many digits, which is more than single precision holds.
_DIGITS = 9


def load_dataset(
    store: Store, *, with_times: bool = False, fresh_after: int | None = None
) -> tuple[Dataset, State]:
    """Return all ratings and seen events, and the state at which they were read.

    `fresh_after` is a revision: ratings written later are marked as fresh. An undated rating is the oldest.
    """
    ratings, seen = tables.ratings.c, tables.seen.c
    with store.patient().read() as connection:
        state = read_state(connection)
        unit = 10.0 ** (_DIGITS - math.ceil(math.log10(max(-state.scale.low, state.scale.high))))
        value_and_mark = 2 * cast(func.round(ratings.rating * unit), BigInteger)
        if fresh_after is not None:
            value_and_mark += case((ratings.revision > fresh_after, 1), else_=0)
        times = [func.coalesce(ratings.rated_at, UNDATED)] if with_times else []

        def unpack(packed: NDArray[np.int64], *rest: NDArray[np.int64]) -> Sequence[NDArray[Any]]:
            return ((packed >> 1) / unit).astype(np.float32), (packed & 1).astype(bool), *rest

        users, items, values, fresh, *rated_at = _load(
            connection, state, tables.ratings, [value_and_mark, *times], unpack
        )
        dismissal = case((seen.dismissed, 1), else_=0)
        who, what, dismissed = _load(connection, state, tables.seen, [dismissal], lambda flag: [flag > 0])
    data = Dataset(
        users,
        items,
        values,
        state.user_count,
        state.item_count,
        state.scale,
        seen=Pairs(who[~dismissed], what[~dismissed]),
        dismissed=Pairs(who[dismissed], what[dismissed]),
        rated_at=rated_at[0] if with_times else None,
        fresh=None if fresh_after is None else fresh,
    )
    return data, state


def has_ratings(connection: Connection) -> bool:
    return connection.execute(select(tables.ratings).limit(1)).first() is not None


def _load(
    connection: Connection,
    state: State,
    table: Table,
    columns: Sequence[ColumnElement[int]],
    unpack: Callable[..., Sequence[NDArray[Any]]],
) -> list[NDArray[Any]]:
    """Return the table's users and items in their order, and then what `unpack` makes of the columns."""
    span = max(state.item_count, 1)
    pair = cast(table.c.user_key, BigInteger) * span + table.c.item_key
    joined = select(*(func.aggregate_strings(cast(column, Text), ",") for column in (pair, *columns)))
    parts = []
    for first, end in _user_ranges(connection, state, table):
        texts = connection.execute(joined.where(table.c.user_key >= first, table.c.user_key < end)).one()
        pairs, *rest = (np.fromstring(text or "", np.int64, sep=",") for text in texts)
        # SQLite stores the rows in order. PostgreSQL has them in long ordered runs, which this sort merges.
        if (pairs[1:] < pairs[:-1]).any():
            order = np.argsort(pairs, kind="stable")
            pairs, rest = pairs[order], [column[order] for column in rest]
        parts.append([*(keys.astype(np.int32) for keys in np.divmod(pairs, span)), *unpack(*rest)])
    # Each column's parts are let go as soon as they are joined.
    return [np.concatenate([part.pop(0) for part in parts]) for _ in range(len(parts[0]))]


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
