"""The result of a query on the user's own database, read-only and streamed."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, NullPool, create_engine
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from penchant.errors import PenchantError
from penchant.files.formats.delimited import spooled_rows
from penchant.files.formats.structured import COMPOUND, python_cell
from penchant.files.options import Source
from penchant.files.workspace import Workspace
from penchant.store.engines import parse_url

_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


@dataclass(frozen=True, slots=True)
class SqlSource:
    url: str = field(repr=False)
    sql: str


def read_query(workspace: Workspace, query: SqlSource) -> Source:
    rows = _query_rows(query.url, query.sql)
    names = next(rows)
    compound = set()

    def text(position: int, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, COMPOUND):
            compound.add(position)
        return python_cell(value)

    records = ((line, list(map(text, range(len(names)), row)), None) for line, row in enumerate(rows, 1))
    workspace.run(f"CREATE VIEW records AS {spooled_rows(workspace, records)}")
    return Source("the query's result", names, place="row", exact=True, compound=frozenset(compound))


def _query_rows(url: str, query: str) -> Iterator[Any]:
    """Yield the columns' names, and then each row."""
    engine = _open(url)
    try:
        # The transaction is never committed. Without parameters, a % in the query is just a %.
        with engine.connect() as connection:
            connection.exec_driver_sql(_READ_ONLY[engine.name])
            streaming = connection.execution_options(yield_per=20_000, no_parameters=True)
            with streaming.exec_driver_sql(query) as result:
                yield list(result.keys())
                for rows in result.partitions():
                    yield from rows
    except SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise PenchantError(
            f"The query failed: {cause}. Check --from, and that --query is one SELECT."
        ) from None


def _open(text: str) -> Engine:
    try:
        url = parse_url(text)
    except ValueError:
        raise PenchantError("--from needs a URL: postgresql://user@host/shop or sqlite:///shop.db.") from None
    if url.get_backend_name() == "sqlite":
        uri = f"{Path(url.database or '').absolute().as_uri()}?mode=ro"
        return create_engine("sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=NullPool)
    if url.get_backend_name() not in _READ_ONLY:
        raise PenchantError("--from reads PostgreSQL, MySQL, MariaDB and SQLite. From others, export a file.")
    if url.drivername in ("mysql", "mariadb"):
        url = url.set(drivername=f"{url.drivername}+pymysql")
    try:
        return create_engine(url, poolclass=NullPool)
    except (ImportError, ArgumentError) as error:
        raise PenchantError(
            f"The driver is missing ({error}). PostgreSQL needs the `postgres` extra, "
            "and MySQL or MariaDB the `mysql` extra."
        ) from None
