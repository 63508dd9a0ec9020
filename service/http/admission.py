"""Keeps large and faulty requests from taking a worker's memory, or the time of its other callers.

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

# Parsed rows take many times the room of their text, and so does an answer to them.
_AT_WORK = 4
# A step that took longer could not be split. A rest follows it.
_LONG_STEP_SECONDS = 0.005
# A refusal that took less costs no more than an answer.
_CHEAP_SECONDS = 0.0002
# A rest is this many times as long as the work before it.
_REST = 4
_LONGEST_REST_SECONDS = 1.0


class Intake:
    """What the requests to the routes of one right share. So a public key cannot hold up a write."""

    def __init__(self) -> None:
        self.queued_bytes = 0
        # Lets one body past the limit, or bodies that each arrived in part would wait for each other.
        self.overdraft = asyncio.Lock()
        self.places = asyncio.Semaphore(_AT_WORK)
        self.parsing = asyncio.Lock()
        self.rested_at = 0.0


class Claim:
    """One request's share of an intake, until it is answered. A small request takes none."""

    _bytes = 0
    _seconds = 0.0
    _has_overdraft = _has_place = False

    def __init__(self, intake: Intake) -> None:
        self._intake = intake

    async def grow_to(self, size: int) -> None:
        """Count the bytes that have arrived, and wait until there is room for more."""
        if self._has_overdraft:
            return
        intake = self._intake
        intake.queued_bytes += size - self._bytes
        self._bytes = size
        if intake.queued_bytes > 2 * limits.QUEUED_BODY_BYTES:
            raise _full()
        if intake.queued_bytes > limits.QUEUED_BODY_BYTES:
            try:
                async with asyncio.timeout(limits.STALL_SECONDS):
                    self._has_overdraft = await intake.overdraft.acquire()
            except TimeoutError:
                raise _full() from None
            intake.queued_bytes -= self._bytes
            self._bytes = 0

    def parse_now(self, parse: Callable[[Text], Parsed], text: Text) -> Parsed:
        began = perf_counter()
        try:
            return parse(text)
        finally:
            self._seconds += perf_counter() - began

    async def parse(self, steps: Steps[Parsed]) -> Parsed:
        """Take at most one step in a turn of the loop, however many requests wait."""
        self._has_place = self._has_place or await self._intake.places.acquire()
        async with self._intake.parsing:
            while True:
                began = thread_time()
                try:
                    next(steps)
                except StopIteration as end:
                    return end.value  # type: ignore[no-any-return]
                finally:
                    self._seconds += (took := thread_time() - began)
                    await asyncio.sleep(_rest_after(took) if took > _LONG_STEP_SECONDS else 0)

    def release(self) -> None:
        self._intake.queued_bytes -= self._bytes
        if self._has_overdraft:
            self._intake.overdraft.release()
        if self._has_place:
            self._intake.places.release()

    async def delay_refusal(self) -> None:
        """Wait out the rest that earlier refusals have earned, which slows only those who cause many."""
        if self._seconds > _CHEAP_SECONDS:
            now = monotonic()
            delay = min(max(self._intake.rested_at - now, 0), _LONGEST_REST_SECONDS)
            self._intake.rested_at = now + delay + _rest_after(self._seconds)
            await asyncio.sleep(delay)


def one_step(parse: Callable[[Text], Parsed], text: Text) -> Steps[Parsed]:
    yield
    return parse(text)


def _rest_after(seconds: float) -> float:
    return min(_REST * seconds, _LONGEST_REST_SECONDS)


def _full() -> Problem:
    return Problem.unavailable("Too many large requests are waiting.")
