"""Connections to SQLite and PostgreSQL. They commit each statement, unless `Store` opens a transaction."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlalchemy import URL, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from penchant.errors import PenchantError
from penchant.settings import Settings
from penchant.store.sqlite import SqliteFile

_EXAMPLE = "postgresql://user:password@host/database"
_HOST = r"(?:\[[^\]]+\]|[^\[\]:,/?@]+)(?::\d+)?"
_SEVERAL_HOSTS = re.compile(rf"(?:(?<=://)|(?<=@)){_HOST}(?:,{_HOST})+(?=[/?][^@]*$|$)")
_POOL: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "skip_autocommit_rollback": True,
    "max_overflow": -1,
    "pool_size": 8,
    "pool_use_lifo": True,
    # Errors reach logs, and parameters hold ids.
    "hide_parameters": True,
}


def parse_url(text: str) -> URL:
    """Read a database's URL, also with libpq's `host:port,host:port`, or raise a ValueError."""
    try:
        several = _SEVERAL_HOSTS.search(text)
        url = make_url(_SEVERAL_HOSTS.sub("", text, 1))
        if several:
            servers = [make_url(f"postgresql://{server}") for server in several[0].split(",")]
            hosts, ports = (
                ",".join(str(one.host) for one in servers),
                ",".join(str(one.port or 5432) for one in servers),
            )
            url = url.update_query_dict({"host": hosts, "port": ports})
    except ArgumentError:
        raise ValueError("not a URL") from None
    return (
        url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() in ("postgresql", "postgres")
        else url
    )


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir / "penchant.db"))
    try:
        url = parse_url(settings.database_url)
    except ValueError:
        raise PenchantError(f"PENCHANT_DATABASE_URL is not a URL. It looks like {_EXAMPLE}.") from None
    if url.get_backend_name() == "postgresql":
        return url
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return URL.create("sqlite", database=str(Path(str(url.database)).absolute()))
    raise PenchantError(
        f"PENCHANT_DATABASE_URL must name PostgreSQL ({_EXAMPLE}) or a file (sqlite:///path)."
    )


def sqlite_file(url: URL) -> Path | None:
    return Path(str(url.database)) if url.drivername == "sqlite" else None


def shown(url: URL) -> str:
    """Return where the database is, without a password."""
    where = {name: value for name, value in url.query.items() if name in ("host", "port")}
    return str(sqlite_file(url) or unquote(str(url.set(drivername="postgresql", query=where))))


def make_engine(url: URL, sqlite: SqliteFile | None, timeout: float | None) -> Engine:
    if sqlite:
        return create_engine(url, creator=sqlite.connect, **_POOL)
    if not find_spec("psycopg"):
        raise PenchantError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'.")
    from penchant.store.postgres import set_up

    try:
        return set_up(create_engine(url, **_POOL), timeout)
    except ArgumentError as error:
        raise PenchantError(f"PENCHANT_DATABASE_URL: {error}") from None
