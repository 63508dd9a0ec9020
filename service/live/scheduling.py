"""Shares a worker's time, so that cheap requests never wait behind costly ones.

Work in Python goes in short slices on the event loop. Work in kernels goes to threads, by its size.
"""

import asyncio
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from penchant.arrays import Keys
from penchant.model.query import OverBudget
from penchant.recommender.catalogue.catalogue import MASKS, Catalogue
from penchant.recommender.catalogue.filters import NO_FILTER, Filter
from penchant.recommender.catalogue.order import TimeOrder
from penchant.recommender.lists import Plan
from penchant.recommender.results import ItemList
from penchant.recommender.steps import Job, Steps
from penchant.service.http.problems import Problem

Result = TypeVar("Result")
QUEUED_JOBS = 500
# More steps than this may take a millisecond, and are worth the move to a thread.
_STEPS_ON_THE_LOOP = 20_000
# Parsing, naming or encoding this many items or pairs takes a millisecond or so.
ENTRIES_A_TURN = 250
# About as long as an ordinary request takes.
_SLICE_SECONDS = 0.0002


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


class Scheduler:
    def __init__(self) -> None:
        self._long_turn, self._slice, self._sorting = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self._masks_in_the_making = asyncio.Semaphore(MASKS)

    async def make(self, plan: Plan, catalogue: Catalogue, wanted: Filter, entries: int) -> ItemList:
        """Make a list with this filter, for a request that holds so many items together with its answer."""
        if entries >= ENTRIES_A_TURN:
            await self.take_turn(entries)
        if wanted != NO_FILTER and not catalogue.has_mask(wanted):
            await self.finish(catalogue.index_for(wanted))
            async with self._masks_in_the_making:
                search = await self.finish(plan)
        else:
            search = await self.start(plan)
        run, query, steps = search
        if steps <= _STEPS_ON_THE_LOOP:
            query.budget = _STEPS_ON_THE_LOOP
            try:
                return run()
            except OverBudget:
                pass

        def within(budget: int) -> ItemList:
            query.budget = budget
            return run()

        return await _COMPUTING.run(within, steps)

    async def start(self, steps: Steps[Result]) -> Result:
        """Finish work that mostly has no step to wait for, and then needs no turn."""
        try:
            next(steps)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        return await self.finish(steps)

    async def finish(self, steps: Steps[Result]) -> Result:
        """Jobs take turns, one slice for each round of the loop, so that many hold it no longer than one."""
        job = Job(steps)
        if not self._slice.locked():
            job.advance(_SLICE_SECONDS)
        while not job.is_done:
            async with self._slice:
                await asyncio.sleep(0)
                job.advance(_SLICE_SECONDS)
        return job.result

    async def take_turn(self, entries: int) -> None:
        """Call this before working through so many entries, so that others wait for only one such request."""
        if entries >= ENTRIES_A_TURN:
            async with self._long_turn:
                await asyncio.sleep(0)

    async def newest_first(self, order: TimeOrder) -> Keys:
        """Callers who arrive together share a sort, which runs on a thread."""
        changes, size = order.changes, len(order)
        if order.changes_sorted < changes:
            async with self._sorting:
                if order.changes_sorted < changes:
                    order.end_sort(*await asyncio.to_thread(order.begin_sort()))
        return order.newest_first(size)
