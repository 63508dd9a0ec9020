"""Keeps a worker's memory at what it uses."""

import asyncio
import gc
from time import monotonic, thread_time

from penchant.system import release_free_pages

_PERIOD_SECONDS = 10
# A collection holds up every request, so the next waits this many times as long as it took.
_PAUSE_FACTOR = 1_000
# Python's own threshold. A worker's is so high that the cycles which each snapshot leaves would pile up.
_NEW_OBJECTS = 700


class MemoryReclaimer:
    """Call it as often as you like."""

    def __init__(self) -> None:
        self._due = 0.0

    async def __call__(self) -> None:
        if monotonic() >= self._due:
            began = thread_time()
            if gc.get_count()[0] > _NEW_OBJECTS:
                gc.collect()
            self._due = monotonic() + max(_PERIOD_SECONDS, _PAUSE_FACTOR * (thread_time() - began))
            await asyncio.to_thread(release_free_pages)
