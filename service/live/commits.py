"""Group commit: the requests that arrive during one transaction share the next, and its one sync."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple, TypeVar, overload

from penchant.errors import Unavailable
from penchant.service import limits
from penchant.service.live.freshness import lag_of
from penchant.store import events
from penchant.store.database import Store
from penchant.store.erasure import Scrubber
from penchant.store.events import Counts, Deletion, Event, OffScale, Rating, Seen

Row = TypeVar("Row")
Outcome = TypeVar("Outcome")
# The event loop's timers count in these.
_TICK = 0.001
_SCRUB_SECONDS = 0.5
# Writes wait during a scrub, so the next comes at least this many times its length later.
_SCRUB_REST = 10

logger = logging.getLogger(__name__)


class _Write(NamedTuple):
    rows: Sequence[Any]
    # None for events, which share a transaction.
    transact: Callable[[Store, Any], Any] | None
    done: asyncio.Future[Any]

    @property
    def weight(self) -> int:
        return max(len(self.rows), 1)


class Commits:
    """Writes go to the store in the order of their arrival. Each returns once every worker will see it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "writer")
        self._queue: deque[_Write] = deque()
        self._queued_rows = 0
        self._draining: asyncio.Task[None] | None = None
        self._has_failed = False
        self._scrubber = Scrubber(store)
        self._scrubbing = self._loop.create_task(self._scrub())

    @overload
    def write(self, batch: Sequence[Rating]) -> asyncio.Future[Counts | OffScale]: ...
    @overload
    def write(self, batch: Sequence[Seen | Deletion]) -> asyncio.Future[Counts]: ...
    def write(self, batch: Sequence[Event]) -> asyncio.Future[Any]:
        return self._enqueue(_Write(batch, None, self._loop.create_future()))

    def alone(
        self, transact: Callable[[Store, Sequence[Row]], Outcome], rows: Sequence[Row]
    ) -> asyncio.Future[Outcome]:
        """Queue a write that is a transaction of its own."""
        return self._enqueue(_Write(rows, transact, self._loop.create_future()))

    async def close(self) -> None:
        if self._draining:
            await self._draining
        self._scrubbing.cancel()
        await self._scrub_if_due()
        self._thread.shutdown()

    def _enqueue(self, write: _Write) -> asyncio.Future[Any]:
        if self._queued_rows + write.weight > limits.QUEUED_ROWS:
            raise Unavailable(f"More than {limits.QUEUED_ROWS:,} rows are waiting to be written.")
        self._queue.append(write)
        self._queued_rows += write.weight
        self._draining = self._draining or self._loop.create_task(self._drain())
        return write.done

    async def _drain(self) -> None:
        while self._queue:
            group = self._take_group()
            try:
                outcomes, committed_at = await self._loop.run_in_executor(self._thread, self._commit, group)
            except Exception as error:
                if isinstance(error, Unavailable) and not self._has_failed:
                    logger.error("Writes are refused: %s", error)
                self._has_failed = True
                # Those behind would each wait out the same timeout in turn.
                while isinstance(error, Unavailable) and self._queue:
                    group += self._take_group()
                for write in group:
                    if not write.done.cancelled():
                        write.done.set_exception(error)
            else:
                self._has_failed = False
                self._acknowledge(group, outcomes, committed_at + lag_of(self._store))
        self._draining = None

    async def _scrub(self) -> None:
        """Clear the files of erased ids: in one go for many, and again if a long read is in the way."""
        rest = 0.0
        while self._store.sqlite:
            await asyncio.sleep(max(rest, _SCRUB_SECONDS))
            began = monotonic()
            await self._scrub_if_due()
            rest = _SCRUB_REST * (monotonic() - began)

    async def _scrub_if_due(self) -> None:
        if self._store.sqlite and self._scrubber.is_due:
            with suppress(Unavailable):
                await self._loop.run_in_executor(self._thread, self._scrubber.scrub)

    def _take_group(self) -> list[_Write]:
        group = [self._queue.popleft()]
        rows = group[0].weight
        while self._queue and rows < limits.BATCH and not (group[0].transact or self._queue[0].transact):
            group.append(self._queue.popleft())
            rows += group[-1].weight
        self._queued_rows -= rows
        return group

    def _commit(self, group: list[_Write]) -> tuple[Sequence[Any], float]:
        if transact := group[0].transact:
            return [transact(self._store, group[0].rows)], monotonic()
        return events.write(self._store, [write.rows for write in group]), monotonic()

    def _acknowledge(self, group: list[_Write], outcomes: Sequence[Any], due: float) -> None:
        # A timer can fire early, since the loop reads its clock only once a turn.
        if (left := due - monotonic()) > 0:
            self._loop.call_later(max(left, _TICK), self._acknowledge, group, outcomes, due)
            return
        for write, outcome in zip(group, outcomes, strict=True):
            if not write.done.cancelled():
                write.done.set_result(outcome)
