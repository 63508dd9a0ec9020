"""Admission control: keeps large and faulty requests from taking a worker's memory and time.

pydantic holds the interpreter while it parses, on any thread. So large input is parsed on the event loop,
a short step at a time.
"""

import asyncio
from collections.abc import Callable
from time import monotonic, perf_counter, thread_time
from typing import TypeVar

from penchant.recommender.steps import Steps
from penchant.service import limits
from penchant.service.http.problems import Problem

Text = TypeVar("Text")
Parsed = TypeVar("Parsed")

# Large requests that may be at work at once. Parsed rows take many times the room of their text.
_SLOTS = 4
# A step that took longer could not be split. A pause follows it.
_LONG_STEP_SECONDS = 0.005
# A refusal that took less costs no more than an answer.
_CHEAP_SECONDS = 0.0002
# A pause is this many times as long as the work before it.
_PAUSE_FACTOR = 4
_MAX_PAUSE_SECONDS = 1.0


class AdmissionQueue:
    """What the requests to the routes of one right share. So a public API key cannot hold up a write."""

    def __init__(self) -> None:
        self.queued_bytes = 0
        # Lets one body past the limit, or bodies that each arrived in part would wait for each other.
        self._overdraft = asyncio.Lock()
        self._moved_at = 0.0
        self.slots = asyncio.Semaphore(_SLOTS)
        self.parsing = asyncio.Lock()
        self.penalty_until = 0.0

    async def acquire_overdraft(self) -> None:
        """Wait in line for as long as the line moves. Its length is bounded by the bytes that it holds."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def give_up_if_stalled() -> None:
            nonlocal timer
            if (left := self._moved_at + limits.STALL_SECONDS - loop.time()) > 0:
                timer = loop.call_later(left, give_up_if_stalled)
            else:
                deadline.reschedule(loop.time())

        timer = loop.call_later(limits.STALL_SECONDS, give_up_if_stalled)
        try:
            async with asyncio.timeout(None) as deadline:
                await self._overdraft.acquire()
        except TimeoutError:
            raise _full() from None
        finally:
            timer.cancel()

    def release_overdraft(self) -> None:
        self._moved_at = asyncio.get_running_loop().time()
        self._overdraft.release()


class Ticket:
    """One request's share of a queue, until it is answered. A small request takes none."""

    _bytes = 0
    _seconds = 0.0
    _has_overdraft = _has_slot = False

    def __init__(self, queue: AdmissionQueue) -> None:
        self._queue = queue

    async def grow_to(self, size: int) -> None:
        """Count the bytes that have arrived, and wait until there is room for more."""
        if self._has_overdraft:
            return
        queue = self._queue
        queue.queued_bytes += size - self._bytes
        self._bytes = size
        if queue.queued_bytes > 2 * limits.QUEUED_BODY_BYTES:
            raise _full()
        if queue.queued_bytes > limits.QUEUED_BODY_BYTES:
            await queue.acquire_overdraft()
            self._has_overdraft = True
            queue.queued_bytes -= self._bytes
            self._bytes = 0

    def parse_now(self, parse: Callable[[Text], Parsed], text: Text) -> Parsed:
        began = perf_counter()
        try:
            return parse(text)
        finally:
            self._seconds += perf_counter() - began

    async def parse(self, steps: Steps[Parsed]) -> Parsed:
        """Take at most one step in a turn of the loop, however many requests wait."""
        self._has_slot = self._has_slot or await self._queue.slots.acquire()
        async with self._queue.parsing:
            while True:
                began = thread_time()
                try:
                    next(steps)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                finally:
                    self._seconds += (took := thread_time() - began)
                    await asyncio.sleep(_pause_after(took) if took > _LONG_STEP_SECONDS else 0)

    def release(self) -> None:
        self._queue.queued_bytes -= self._bytes
        if self._has_overdraft:
            self._queue.release_overdraft()
        if self._has_slot:
            self._queue.slots.release()

    async def delay_refusal(self) -> None:
        """Wait out the pause that earlier refusals have earned, which slows only those who cause many."""
        if self._seconds > _CHEAP_SECONDS:
            now = monotonic()
            delay = min(max(self._queue.penalty_until - now, 0), _MAX_PAUSE_SECONDS)
            self._queue.penalty_until = now + delay + _pause_after(self._seconds)
            await asyncio.sleep(delay)


def one_step(parse: Callable[[Text], Parsed], text: Text) -> Steps[Parsed]:
    yield
    return parse(text)


def _pause_after(seconds: float) -> float:
    return min(_PAUSE_FACTOR * seconds, _MAX_PAUSE_SECONDS)


def _full() -> Problem:
    return Problem.unavailable("Too many large requests are waiting.")
