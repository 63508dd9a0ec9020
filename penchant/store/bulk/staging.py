"""Temporary tables that hold an import on its own connection, before it takes the write lock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from penchant.errors import PenchantError
from penchant.store.database import Store
from penchant.times import UNDATED

# Users and items as positions in the import's lists of ids, values, and times.
Batch: TypeAlias = Sequence[NDArray[Any]]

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


@dataclass(frozen=True, slots=True)
class Arrivals:
    """Ratings or seen events, ordered by user and item. Every id is used.

    A pair has one rating, or at most one plain seen event and one dismissal.
    """

    users: Sequence[str]
    items: Sequence[str]
    count: int
    batches: Iterable[Batch]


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
