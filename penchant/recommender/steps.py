"""Long work in short steps, so that a server can answer other requests in between.

A thread would do no better: this work is mostly Python, and would hold the GIL for 5 ms at a time.
"""

import math
from collections.abc import Generator
from time import perf_counter
from typing import Generic, TypeAlias, TypeVar

Result = TypeVar("Result")
# Yields wherever other requests may run, and change things, before it goes on.
Steps: TypeAlias = Generator[None, None, Result]


class Job(Generic[Result]):
    """Any number of callers may advance one job, and any of them may leave."""

    result: Result

    def __init__(self, steps: Steps[Result]) -> None:
        self._steps = steps
        self.is_done = False
        # An error or a Ctrl-C cut a step short, so there will be no result.
        self.is_broken = False

    def step(self) -> bool:
        """Do one step, and return whether the job is done."""
        if self.is_broken:
            raise RuntimeError("This job failed for another caller.")
        if not self.is_done:
            self.is_broken = True
            try:
                next(self._steps)
            except StopIteration as stop:
                self.result, self.is_done = stop.value, True
            self.is_broken = False
        return self.is_done

    def advance(self, seconds: float) -> None:
        end = perf_counter() + seconds
        while not self.step() and perf_counter() < end:
            pass


def finish(steps: Steps[Result]) -> Result:
    """Do all the steps at once."""
    job = Job(steps)
    job.advance(math.inf)
    return job.result
