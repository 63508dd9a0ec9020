"""Temporary tables that hold an import on its own connection, before it takes the write lock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, Column, Connection, Integer, MetaData, Table

from penchant.errors import PenchantError
from penchant.store.bulk.batches import Batch
from penchant.store.database import Change, Store
from penchant.store.dialects import upsert
from penchant.store.id_allocator import IdAllocator
from penchant.times import UNDATED

_SQLITE_SETTINGS = "PRAGMA cache_size = -200000", "PRAGMA threads = 2"
_POSTGRESQL_SETTINGS = (
    "SET LOCAL work_mem = '128MB'",
    "SET LOCAL maintenance_work_mem = '256MB'",
    # The transaction waits for each batch, and holds no lock meanwhile.
    "SET LOCAL idle_in_transaction_session_timeout = 0",
)
_MAY_STAGE = "SELECT has_database_privilege(current_database(), 'TEMPORARY')"
_ROWS_A_STATEMENT = 500
_COPY_HEADER, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_COPY_TYPES = (">i4", ">i4", ">f8", ">i8")
# An allocator takes a few hundred bytes for each id.
_IDS_A_STEP = 20_000


@contextmanager
def staged(store: Store, batches: Iterable[Batch]) -> Iterator[Connection]:
    """Lend a connection whose table `penchant_staged` holds the rows."""
    with store.session() as connection:
        driver = connection.connection.driver_connection
        if not (store.file or connection.exec_driver_sql(_MAY_STAGE).scalar()):
            raise PenchantError(
                "An import needs temporary tables, which this role may not create. "
                "As the database's owner, run: GRANT TEMPORARY ON DATABASE name TO role"
            )
        for setting in _SQLITE_SETTINGS if store.file else _POSTGRESQL_SETTINGS:
            connection.exec_driver_sql(setting)
        create_table(
            connection, "penchant_staged (user_n INTEGER, item_n INTEGER, value DOUBLE PRECISION, at BIGINT)"
        )
        for batch in batches:
            if store.file:
                _insert(connection, batch)
            else:
                _copy(driver, batch)
        analyze(connection, "penchant_staged")
        yield connection


def create_table(connection: Connection, definition: str, query: str = "") -> None:
    """Create a table that ends with the session."""
    ending = "ON COMMIT DROP" if connection.dialect.name == "postgresql" else ""
    connection.exec_driver_sql(f"CREATE TEMPORARY TABLE {definition} {ending} {query and f'AS {query}'}")


def analyze(connection: Connection, table: str) -> None:
    # PostgreSQL gathers no statistics on a temporary table by itself, and plans badly without them.
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ANALYZE {table}")


def _insert(connection: Connection, batch: Batch) -> None:
    """Many rows a statement are three times as fast as one."""
    is_dated = bool((batch[3] != UNDATED).any())
    columns = [column.tolist() for column in (batch if is_dated else batch[:3])]
    whole = len(batch[0]) - len(batch[0]) % _ROWS_A_STATEMENT
    for start, end, size in (0, whole, _ROWS_A_STATEMENT), (whole, len(batch[0]), 1):
        if start < end:
            one_row = "(?, ?, ?, ?)" if is_dated else f"(?, ?, ?, {UNDATED})"
            values = [None] * (len(columns) * (end - start))
            for position, column in enumerate(columns):
                values[position :: len(columns)] = column[start:end]
            step = size * len(columns)
            connection.exec_driver_sql(
                f"INSERT INTO penchant_staged VALUES {','.join([one_row] * size)}",
                [tuple(values[at : at + step]) for at in range(0, len(values), step)],
            )


def _copy(driver: Any, batch: Batch) -> None:
    """PostgreSQL's binary format: each row has its number of fields, and each field its length."""
    fields: list[Any] = [np.full(len(batch[0]), len(batch), ">i2")]
    for column, kind in zip(batch, _COPY_TYPES, strict=True):
        fields += [np.full(len(column), np.dtype(kind).itemsize, ">i4"), column.astype(kind)]
    with driver.cursor() as cursor, cursor.copy("COPY penchant_staged FROM STDIN (FORMAT binary)") as copy:
        copy.write(_COPY_HEADER + np.rec.fromarrays(fields).tobytes() + _COPY_END)


class StagedIds:
    """The users or the items of an import: from their positions in its list of ids to their keys.

    It keeps the temporary table `penchant_{name}_keys`, where `n` is a staged row's `{name}_n`.
    """

    def __init__(self, connection: Connection, name: str, id_table: Table, ids: Sequence[str]) -> None:
        self.name, self.id_table = name, id_table
        self._connection, self._ids = connection, ids
        self._staged: Sequence[int] = range(len(ids))
        self._keys = Table(
            f"penchant_{name}_keys",
            MetaData(),
            Column("n", Integer, primary_key=True, autoincrement=False),
            Column("key", Integer),
            Column("erased_at", BigInteger),
            prefixes=["TEMPORARY"],
            postgresql_on_commit="DROP",
        )
        self._keys.create(connection)

    def look_up(self, change: Change) -> bool:
        """Note the key and the erasure of each id that has either. Return whether any has."""
        self._connection.execute(self._keys.delete())
        any_known = False
        for part, allocator in self._allocators(change):
            found = ((n, allocator.key(id), allocator.erased_at.get(id)) for n, id in part)
            rows = [row for row in found if row[1] is not None or row[2] is not None]
            upsert(self._connection, self._keys, ("n", "key", "erased_at"), rows)
            any_known |= bool(rows)
        analyze(self._connection, self._keys.name)
        return any_known

    def forget_unstaged(self) -> None:
        query = f"SELECT DISTINCT {self.name}_n FROM penchant_staged ORDER BY 1"
        self._staged = self._connection.exec_driver_sql(query).scalars().all()

    def give_keys(self, change: Change) -> str:
        """Create or stamp each id, and return the SQL for a staged row's key."""
        keys: list[int] = []
        for part, allocator in self._allocators(change):
            keys += [allocator.touch(id) for _, id in part]
            allocator.save()
        # A run of new ids, as in any first import, needs no join.
        offset = keys[0] - self._staged[0]
        if all(key - n == offset for n, key in zip(self._staged, keys, strict=True)):
            return f"s.{self.name}_n + {offset}"
        rows = zip(self._staged, keys, strict=True)
        while step := list(islice(rows, _IDS_A_STEP)):
            upsert(self._connection, self._keys, ("n", "key"), step)
        analyze(self._connection, self._keys.name)
        return f"{self.name[0]}.key"

    def _allocators(self, change: Change) -> Iterator[tuple[list[tuple[int, str]], IdAllocator]]:
        is_empty = getattr(change.state, f"{self.name}_count") == 0
        for start in range(0, len(self._staged), _IDS_A_STEP):
            part = [(n, self._ids[n]) for n in self._staged[start : start + _IDS_A_STEP]]
            yield part, IdAllocator(change, self.id_table, () if is_empty else [id for _, id in part])
