"""Temporary tables that hold an import on its own connection, before it takes the write lock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from penchant.store.database import Store

# Users and items as positions in the import's lists of ids, values, and times.
Batch: TypeAlias = Sequence[NDArray[Any]]
UNDATED = -(2**62)

_SQLITE_SETTINGS = "PRAGMA cache_size = -200000", "PRAGMA threads = 2"
_POSTGRESQL_SETTINGS = "SET work_mem = '128MB'", "SET maintenance_work_mem = '256MB'"
_ROWS_A_STATEMENT = 500
_COPY_HEADER, _COPY_END = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_COPY_TYPES = (">i4", ">i4", ">f8", ">i8")


@dataclass(frozen=True, slots=True)
class Arrivals:
    """Ratings or seen events, one for each pair, ordered by user and item. Every id is used."""

    users: Sequence[str]
    items: Sequence[str]
    count: int
    batches: Iterable[Batch]


@contextmanager
def staged(store: Store, batches: Iterable[Batch]) -> Iterator[Connection]:
    """Lend a connection whose table `penchant_staged` holds the rows."""
    with store.connect() as connection:
        # The connection is closed and not pooled, which ends its settings and tables.
        driver = connection.connection.driver_connection
        connection.detach()
        for setting in _SQLITE_SETTINGS if store.file else _POSTGRESQL_SETTINGS:
            connection.exec_driver_sql(setting)
        connection.exec_driver_sql(
            "CREATE TEMPORARY TABLE penchant_staged"
            " (user_n INTEGER, item_n INTEGER, value DOUBLE PRECISION, at BIGINT)"
        )
        for batch in batches:
            if store.file:
                _insert(connection, batch)
            else:
                _copy(driver, batch)
        analyze(connection, "penchant_staged")
        yield connection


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
