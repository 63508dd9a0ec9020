import platform

import psutil
import pytest

from penchant.store import trainings
from penchant.trainer.background.loop import Trainer
from tests.support.stored import write_planted

MIB = 1 << 20


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators have other habits.")
@pytest.mark.parametrize("database_url", [None])
def test_the_trainer_gives_back_what_a_training_has_freed(store, settings, monkeypatch):
    kept, peaks = [], []

    def train_once(*_, **__):
        """Leave a few small blocks all over the heap, and the rest in a cycle."""
        blocks = [b"x" * (MIB // 16) for _ in range(1_600)]
        kept.extend(blocks[::100] + blocks[-1:])
        blocks.append(blocks)
        peaks.append(psutil.Process().memory_info().rss)

    monkeypatch.setattr("penchant.trainer.background.loop.train_once", train_once)
    write_planted(store)
    trainings.request_training(store)
    trainer = Trainer(store, settings)
    trainer.renew_lease()
    trainer.step()
    assert psutil.Process().memory_info().rss < peaks[0] - 80 * MIB
