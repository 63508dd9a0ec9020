"""Connections that give up on a PostgreSQL that has stopped answering."""

import math
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import Engine, event

Result = TypeVar("Result")

_CONNECT_SECONDS = 10


def connect_with_timeout(engine: Engine, seconds: float | None) -> None:
    """Bound each wait for the server by `seconds`.

    Only the client can: a frozen server enforces no statement timeout, and its kernel keeps TCP content.
    """

    class Connection(psycopg.Connection[Any]):
        def wait(self, gen: PQGen[Result], interval: float = 0.1, timeout: float | None = None) -> Result:
            try:
                return super().wait(gen, interval, timeout or seconds)
            except psycopg.errors._WaitTimeout:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"no answer within {seconds:g} seconds") from None

    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: Any, options: dict[str, Any]) -> Connection:
        defaults: dict[str, Any] = {
            "application_name": "penchant",
            "client_encoding": "utf8",
            "connect_timeout": math.ceil(seconds or _CONNECT_SECONDS),
            "keepalives_idle": 30,
            # A prepared plan that scans a table while it is tiny goes on scanning it as it grows.
            "prepare_threshold": None,
        }
        return Connection.connect(*arguments, **defaults | options)
