"""Long work on the event loop, in slices between which other requests go on.

A thread would do no better: this work is mostly Python, and would hold the GIL for 5 ms at a time.
"""

import asyncio
from collections.abc import Generator
from time import perf_counter
from typing import Generic, TypeAlias, TypeVar

Result = TypeVar("Result")
# Yields wherever other requests may run, and change things, before it goes on.
Steps: TypeAlias = Generator[None, None, Result]
# About as long as an ordinary request takes.
_SLICE_SECONDS = 0.0002


class Job(Generic[Result]):
    """Any number of callers may advance one job, and any of them may leave."""

    result: Result

    def __init__(self, steps: Steps[Result]) -> None:
        self._steps = steps
        self.is_done = False

    def advance(self, seconds: float) -> bool:
        """Work for about so long, and return whether the job is done."""
        end = perf_counter() + seconds
        while not self.is_done and perf_counter() < end:
            try:
                next(self._steps)
            except StopIteration as stop:
                self.result, self.is_done = stop.value, True
        return self.is_done


class Turns:
    """Jobs take turns, one slice for each round of the loop, so that many hold it no longer than one."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def finish(self, job: Job[Result]) -> Result:
        if not self._turn.locked():
            job.advance(_SLICE_SECONDS)
        while not job.is_done:
            async with self._turn:
                await asyncio.sleep(0)
                job.advance(_SLICE_SECONDS)
        return job.result
