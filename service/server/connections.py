"""Bounds what a worker's connections hold together, and for how long."""

import asyncio
import logging
import resource
from typing import Protocol

from penchant.service import limits
from penchant.store.api_keys import Right

# For the database, snapshots and logs.
_OTHER_FILES = 128
# Its socket, and a static file that it is being sent.
_FILES_A_CONNECTION = 2
# Whoever holds less is not the cause of a shortage.
_FEW_BYTES = limits.BUFFERED_BYTES // limits.CONNECTIONS
# How long a caller with a secret API key may hold a large request or answer during a shortage.
_SPARED_SECONDS = 2

logger = logging.getLogger(__name__)


class Connection(Protocol):
    @property
    def right(self) -> int:
        """The greatest right that a request on it has shown, or 0."""

    @property
    def is_busy(self) -> bool:
        """Whether a request waits for its answer."""

    @property
    def seconds_on_request(self) -> int:
        """How long the client has been sending one request, or reading one answer."""

    def buffered_bytes(self) -> int: ...

    def tick(self) -> None:
        """Count a second, and close if a deadline has passed."""

    def abort(self) -> None: ...


def reserve_files() -> int:
    """Raise the limit on open files as far as is needed and allowed. Return how many connections fit."""
    files = _OTHER_FILES + _FILES_A_CONNECTION * limits.CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:
        files = min(files, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - _OTHER_FILES, files // 2) // _FILES_A_CONNECTION


class Connections:
    """Makes room by closing those with the least right first, since refusing newcomers would lock all out.

    Among equals the oldest go, because the newest may be about to show an API key. Many go at a time, so that
    a flood causes few passes over them all.
    """

    def __init__(self, max_connections: int) -> None:
        self._max_connections = max_connections
        # The oldest first, each with the bytes that it held when last asked.
        self._buffered: dict[Connection, int] = {}
        self._total = 0
        self._recount_at = limits.BUFFERED_BYTES
        self._aborted = 0

    def add(self, connection: Connection) -> None:
        if len(self._buffered) >= self._max_connections:
            ranked = sorted(self._buffered, key=lambda one: (one.right, one.right > 0 and one.is_busy))
            for one in ranked[: self._max_connections // 16 + 1]:
                self._abort(one)
        self._buffered[connection] = 0

    def discard(self, connection: Connection) -> None:
        self._total -= self._buffered.pop(connection, 0)

    def count(self, connection: Connection) -> None:
        """Take note that a connection may hold more than it did."""
        if (before := self._buffered.get(connection)) is not None:
            now = self._buffered[connection] = connection.buffered_bytes()
            self._total += now - before
            if self._total > self._recount_at:
                self._recount()

    def sweep(self) -> None:
        """Enforce every deadline, from now on. One timer for all spares each request its own."""
        asyncio.get_running_loop().call_later(1, self.sweep)
        self.tick()

    def tick(self) -> None:
        for connection in list(self._buffered):
            connection.tick()
        if self._total > limits.BUFFERED_BYTES:
            self._recount()
        if self._aborted:
            logger.warning("Closed %d connections, to make room for others.", self._aborted)
            self._aborted = 0

    def _recount(self) -> None:
        self._buffered = {one: one.buffered_bytes() for one in self._buffered}
        self._total = sum(self._buffered.values())
        margin = limits.BUFFERED_BYTES // 8
        if self._total > limits.BUFFERED_BYTES:
            large = [one for one, size in self._buffered.items() if size > _FEW_BYTES]
            for one in sorted(large, key=lambda one: one.right):
                if self._total <= limits.BUFFERED_BYTES - margin:
                    break
                if one.right <= Right.public or one.seconds_on_request >= _SPARED_SECONDS:
                    self._abort(one)
        self._recount_at = max(limits.BUFFERED_BYTES, self._total + margin)

    def _abort(self, connection: Connection) -> None:
        self.discard(connection)
        connection.abort()
        self._aborted += 1
