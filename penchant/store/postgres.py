"""Connections to PostgreSQL that notice when it has stopped answering, or has closed them."""

import math
import os
import select
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import Engine, event
from sqlalchemy.exc import InvalidatePoolError

Result = TypeVar("Result")

_CONNECT_SECONDS = 10


def set_up(engine: Engine, seconds: float | None) -> Engine:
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
        if "," in str(options.get("host")) and "PGTARGETSESSIONATTRS" not in os.environ:
            # A standby would refuse writes, and answer reads from the past.
            defaults["target_session_attrs"] = "read-write"
        return Connection.connect(*arguments, **defaults | options)

    @event.listens_for(engine, "checkout")
    def replace_if_closed(connection: Connection, *_: object) -> None:
        # All that comes on an idle connection is the server's goodbye. Looking costs no round trip.
        arrivals = select.poll()
        arrivals.register(connection.fileno(), select.POLLIN)
        if arrivals.poll(0):
            raise InvalidatePoolError

    return engine
