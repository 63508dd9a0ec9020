"""Many values in one statement and many rows in one answer, in both dialects.

Lists travel as one JSON text. That leaves no limit on their length and one cached statement for all
lengths. It also matters beside a busy event loop: SQLite's driver waits for the GIL after every row.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Executable,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    cast,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# Stock SQLite takes 32,766 parameters, and psycopg parses short statements only once.
_ROWS_A_STATEMENT = 512
# Each connection keeps over a hundred prepared statements, at half a KiB a row. So above this many rows,
# statements come in a few lengths only.
_FEW_ROWS = 32


class _JsonList(TypeDecorator[Iterable[object]]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Iterable[object] | None, dialect: object) -> str:
        return orjson.dumps(list(value or ())).decode()


class _Elements(FunctionElement[Any]):
    name = "elements"
    inherit_cache = True


class _Among(FunctionElement[bool]):
    name = "among"
    type = Boolean()
    inherit_cache = True


class gather(FunctionElement[str]):
    """An aggregate that turns all rows into one value, for `fetch`."""

    name = "gather"
    type = Text()
    inherit_cache = True


class clock(FunctionElement[int]):
    """The database's own time in milliseconds, on which machines with different clocks agree."""

    name = "clock"
    type = BigInteger()
    inherit_cache = True


def _spell(function: type[FunctionElement[Any]], **templates: str) -> None:
    @compiles(function)
    def write(element: FunctionElement[Any], compiler: SQLCompiler, **options: Any) -> str:
        parts = [compiler.process(part, **options) for part in element.clauses]
        return templates[compiler.dialect.name].format(*parts, all=", ".join(parts))


_spell(_Elements, sqlite="json_each({})", postgresql="json_array_elements_text(CAST({} AS json))")
# Given IN, PostgreSQL expects a hundred values, and scans a whole table for the sake of one.
_spell(_Among, sqlite="{} IN {}", postgresql="{} = ANY(ARRAY{})")
_spell(
    gather,
    sqlite="json_group_array(json_array({all}))",
    postgresql="CAST(json_agg(json_build_array({all})) AS text)",
)
_spell(
    clock,
    sqlite="CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    postgresql="CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS bigint)",
)


def each_text(parameter: str) -> ColumnElement[str]:
    """Return a column with a row for each element of the list that is passed as `parameter`."""
    return _Elements(bindparam(parameter, type_=_JsonList)).table_valued("value").c.value


def each_number(parameter: str) -> ColumnElement[int]:
    return cast(each_text(parameter), BigInteger)


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    each = each_text if isinstance(column.type, Text) else each_number
    return _Among(column, select(each(parameter)).scalar_subquery()).as_comparison(1, 2)


def fetch(connection: Connection, statement: Executable, **parameters: object) -> list[list[Any]]:
    """Run a statement that selects one `gather`, and return its rows, in no particular order."""
    rows: list[list[Any]] = orjson.loads(connection.scalar(statement, parameters) or "[]")
    return rows


def upsert(
    connection: Connection,
    table: Table,
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    **constants: int,
) -> None:
    """Insert rows, or replace these columns where the primary key is taken. No key may come twice.

    `constants` are further columns, with one number for all the rows.
    """
    key, numbers = table.primary_key.columns.keys(), tuple(constants.values())
    if connection.dialect.name == "sqlite":
        # Without a WHERE, SQLite takes the ON that follows for a join's.
        marks, source = ["?"] * len(columns), f"SELECT *{',?' * len(numbers)} FROM (VALUES {{}}) WHERE true"
    else:
        marks, source = ["%s"] * len(columns), "VALUES {}"
        # Written out, they make a new statement to prepare, which pays only for many rows.
        if len(rows) > _ROWS_A_STATEMENT:
            marks += [f"{number:d}" for number in numbers]
        elif numbers:
            marks, rows = marks + ["%s"] * len(numbers), [(*row, *numbers) for row in rows]
        numbers = ()
    one_row, columns = f"({','.join(marks)})", [*columns, *constants]
    replaced = ",".join(f"{name}=excluded.{name}" for name in columns if name not in key)
    start = 0
    while left := len(rows) - start:
        size = left if left <= _FEW_ROWS else min(1 << (left.bit_length() - 1), _ROWS_A_STATEMENT)
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({','.join(columns)}) {source.format(','.join([one_row] * size))}"
            f" ON CONFLICT ({','.join(key)}) DO UPDATE SET {replaced}",
            (*numbers, *chain.from_iterable(rows[start : start + size])),
        )
        start += size
