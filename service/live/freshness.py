"""Makes a read reflect every acknowledged write, without a query for each read.

With SQLite, each write leaves a mark in a file, and a read needs a poll only if the mark has changed.
With PostgreSQL, a write is acknowledged no sooner than LAG after its commit. So any poll that began
at most LAG before a read arrived has seen that write, whichever worker or replica took it.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from time import monotonic

from penchant.errors import DatabaseLost, Unavailable
from penchant.store.database import Store

# Every worker on one database has to use the same value.
LAG = 0.005
# While reads arrive, a poll begins this long after the one before, so it has ended when that one expires.
_PERIOD = 0.7 * LAG
_SHORTEST_PAUSE = 0.1 * LAG
# With marks, polls that no read waits for only keep the backlog short and take up a loaded snapshot.
_MARKED_PERIOD = 0.02
# After this long a poll counts as hung, and reads go on without it.
PATIENCE = 2.0
# Polls run ahead of the reads until there has been none for this long, and from then on this far apart.
_IDLE = 0.25

logger = logging.getLogger(__name__)


def lag_of(store: Store) -> float:
    """Return how long after its commit a write may be acknowledged."""
    return 0.0 if store.lock else LAG


class Poller:
    """Calls `poll` on a thread, as often as the reads need it."""

    def __init__(self, poll: Callable[[], None], store: Store) -> None:
        self._poll = poll
        self._lock, self._lag = store.lock, lag_of(store)
        self._polled_mark: bytes | None = None
        self._loop = asyncio.get_running_loop()
        self._waiters: list[asyncio.Future[None]] = []
        self._alarm: asyncio.TimerHandle | None = None
        self._demand = threading.Event()
        self._asked_at = self._fresh_as_of = -float("inf")
        self._running_since: float | None = None
        self._has_failed = self._is_stopped = False
        self.loss: DatabaseLost | None = None
        self._thread = threading.Thread(target=self._run, name="poller", daemon=True)

    @property
    def is_cut_off(self) -> bool:
        since = self._running_since
        return self._has_failed or (since is not None and monotonic() - since >= PATIENCE)

    def start(self) -> None:
        self._thread.start()

    async def stop(self) -> None:
        self._is_stopped = True
        self._demand.set()
        await asyncio.to_thread(self._thread.join, PATIENCE)

    async def catch_up(self) -> bool:
        """Wait until every acknowledged write is applied. Return False if the database does not answer."""
        arrived = self._asked_at = monotonic()
        mark = self._lock.mark() if self._lock else None
        while self._fresh_as_of < arrived - self._lag and not (mark and mark == self._polled_mark):
            if self.is_cut_off:
                return False
            waiter = self._loop.create_future()
            self._waiters.append(waiter)
            self._demand.set()
            # A hung poll wakes nobody.
            self._alarm = self._alarm or self._loop.call_later(PATIENCE / 4, self._wake)
            await waiter
        return True

    def _run(self) -> None:
        while not self._is_stopped:
            self._demand.clear()
            began = self._running_since = monotonic()
            try:
                mark = self._lock.mark() if self._lock else None
                self._poll()
            except Exception as error:
                loss = error if isinstance(error, DatabaseLost) else None
                if not self._has_failed or (loss and not self.loss):
                    level, is_a_bug = (
                        logging.ERROR if loss else logging.WARNING,
                        not isinstance(error, Unavailable),
                    )
                    logger.log(level, "Reads are stale: %s", error, exc_info=is_a_bug)
                self._has_failed, self.loss = True, loss
            else:
                if self._has_failed:
                    logger.info("Reads are fresh again.")
                self._fresh_as_of, self._polled_mark, self._has_failed, self.loss = began, mark, False, None
            self._running_since = None
            if self._waiters:
                self._loop.call_soon_threadsafe(self._wake)
            is_busy = began - self._asked_at < _IDLE and not self._has_failed
            pause = _MARKED_PERIOD if self._lock else max(began + _PERIOD - monotonic(), _SHORTEST_PAUSE)
            self._demand.wait(pause if is_busy else _IDLE)

    def _wake(self) -> None:
        if self._alarm:
            self._alarm.cancel()
        waiters, self._waiters, self._alarm = self._waiters, [], None
        for waiter in waiters:
            if not waiter.cancelled():
                waiter.set_result(None)
