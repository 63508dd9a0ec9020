import asyncio
import gc
import weakref

from penchant.service.memory import MemoryReclaimer


class Cycle:
    def __init__(self):
        self.itself = self


def test_cycles_are_collected_below_the_workers_threshold_and_not_at_every_call():
    reclaim, freed = MemoryReclaimer(), []
    gc.disable()
    try:
        for _ in range(2):
            cycles = [weakref.ref(Cycle()) for _ in range(1_000)]
            asyncio.run(reclaim())
            freed.append(sum(cycle() is None for cycle in cycles))
    finally:
        gc.enable()
    assert freed == [1_000, 0]
