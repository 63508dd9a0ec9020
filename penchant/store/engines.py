"""Connections to SQLite and PostgreSQL. They commit each statement, unless `Store` opens a transaction."""

import sqlite3
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from penchant.errors import PenchantError
from penchant.settings import Settings

_EXAMPLE = "postgresql://user:password@host/database"


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "penchant.db"))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise PenchantError(f"PENCHANT_DATABASE_URL is not a URL. It looks like {_EXAMPLE}.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(str(url.database)).absolute()))
    raise PenchantError(
        f"PENCHANT_DATABASE_URL must name PostgreSQL ({_EXAMPLE}) or a file (sqlite:///path)."
    )


def sqlite_file(url: URL) -> Path | None:
    return Path(str(url.database)) if url.drivername == "sqlite" else None


def make_engine(url: URL, timeout: float | None) -> Engine:
    if not sqlite_file(url) and not find_spec("psycopg"):
        raise PenchantError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'.")
    engine = create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        skip_autocommit_rollback=True,
        max_overflow=-1,
        pool_size=8,
        pool_use_lifo=True,
        # Errors reach logs, and parameters hold ids.
        hide_parameters=True,
    )
    if sqlite_file(url):
        event.listen(engine, "connect", _set_up_sqlite)
    else:
        from penchant.store.postgres import connect_with_timeout

        connect_with_timeout(engine, timeout)
    return engine


def _set_up_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript("PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA cache_size=-8000;")
    # A checkpoint copies each page once, however often it changed, so rarer ones do less in all.
    connection.execute("PRAGMA wal_autocheckpoint=10000")
    # After a large import, the log goes back to this many bytes.
    connection.execute("PRAGMA journal_size_limit=67108864")
