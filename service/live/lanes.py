"""Threads that keep cheap work from waiting behind dear work."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from penchant.model.query import OverBudget, Query
from penchant.service.http.problems import Problem

Result = TypeVar("Result")
QUEUED_JOBS = 500
# More steps than this may take a millisecond, and are worth the move to a thread.
_STEPS_ON_THE_LOOP = 20_000


class Lanes:
    """A queue for each budget, and a last one without a limit. A job waits only for jobs of its own size."""

    def __init__(self, name: str, budgets: Sequence[int]) -> None:
        self._threads = {
            budget: ThreadPoolExecutor(2 if budget == budgets[0] else 1, name)
            for budget in (*budgets, sys.maxsize)
        }
        self._jobs = dict.fromkeys(self._threads, 0)

    async def run(self, work: Callable[[int], Result], least: int = 0, most: int = sys.maxsize) -> Result:
        """Call `work` with each budget in that range, in its lane, until it does not raise OverBudget."""
        for budget, threads in self._threads.items():
            if not least <= budget <= most:
                continue
            if self._jobs[budget] >= QUEUED_JOBS:
                raise Problem.unavailable("Too many reads of this size are waiting.")
            self._jobs[budget] += 1
            try:
                with suppress(OverBudget):
                    return await asyncio.get_running_loop().run_in_executor(threads, work, budget)
            finally:
                self._jobs[budget] -= 1
        raise OverBudget

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False)


_COMPUTING = Lanes("compute", [200_000, 2_000_000, 20_000_000])


async def compute(steps: int, work: Callable[..., Result], *arguments: Any) -> Result:
    """Do work that needs no database, and of which the cost is known."""
    if steps <= _STEPS_ON_THE_LOOP:
        return work(*arguments)
    return await _COMPUTING.run(lambda _: work(*arguments), steps)


async def search(steps: int, query: Query, work: Callable[..., Result], *arguments: Any) -> Result:
    """Do work that takes at least so many steps, and keeps to the query's budget."""
    if steps <= _STEPS_ON_THE_LOOP:
        query.budget = _STEPS_ON_THE_LOOP
        try:
            return work(*arguments)
        except OverBudget:
            pass

    def within(budget: int) -> Result:
        query.budget = budget
        return work(*arguments)

    return await _COMPUTING.run(within, steps)
