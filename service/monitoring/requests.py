"""Gives each request an id, counts it, and logs it if it is worth a line."""

import itertools
import logging
import re
import secrets
from bisect import bisect_left
from collections import Counter
from collections.abc import Awaitable
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.service.monitoring.counters import Counters

LATENCY_BOUNDS = (
    0.0001,
    0.00025,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    10,
)
SLOW_SECONDS = 1
CALLERS_ID = re.compile(rb"[\w.:=-]{1,128}")
# A caller chooses the method, and each new label makes a series that stays.
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
# Anybody can be refused, as fast as they like. Each line takes disk, and waits if the log's reader is slow.
_LINES_A_SECOND = 100

logger = logging.getLogger(__name__)


class RequestMonitor:
    """ASGI middleware. A request is known by its route's pattern: its path would name a user."""

    def __init__(self, app: ASGIApp, counters: Counters, log_all: bool) -> None:
        self._app = app
        self._counts = counters.counts
        self._log_all = log_all
        self._ids = itertools.count(secrets.randbits(63) | 1 << 63)
        self._second = 0
        self._lines: Counter[int] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = perf_counter()
        request_id = dict(scope["headers"]).get(b"x-request-id")
        if request_id is None or not CALLERS_ID.fullmatch(request_id):
            request_id = b"%x" % next(self._ids)
        status = 500
        failure = None

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            # The application has answered with a 500 by now.
            failure = error

        seconds = perf_counter() - started
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = matched.path_format if (matched := scope.get("route")) else "unrouted"
        self._counts["requests", method, route, status, bisect_left(LATENCY_BOUNDS, seconds)] += 1
        self._counts["seconds", method, route] += seconds
        if isinstance(result := scope.get("result"), dict):
            if source := result.get("source"):
                self._counts["answers", route, source] += 1
            for prediction in result.get("predictions", ()):
                self._counts["answers", route, prediction["source"]] += 1
        is_notable = status >= 400 or failure or seconds > SLOW_SECONDS
        if self._log_all or (is_notable and self._has_room_for(status)):
            fields = {
                "request_id": request_id.decode(),
                "method": method,
                "route": route,
                "status": status,
                "seconds": round(seconds, 6),
            }
            level = logging.ERROR if failure or status >= 500 else logging.INFO
            logger.log(level, "request", exc_info=failure, extra={"fields": fields})

    def _has_room_for(self, status: int) -> bool:
        """Each status has its own allowance, so a flood of refusals hides no failure."""
        if (second := int(perf_counter())) != self._second:
            self._second, self._lines = second, Counter()
        self._lines[status] += 1
        return self._lines[status] <= _LINES_A_SECOND
