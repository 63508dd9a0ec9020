"""Run the background trainer, and send it a signal at one step of publishing: STEP SIGNAL."""

import os
import signal
import sys
import threading
from contextlib import nullcontext
from pkgutil import resolve_name

from penchant.settings import Settings
from penchant.store import trainings
from penchant.trainer.background import job, loop

# What is called at each step. The signal comes just before the call.
STEPS = {
    "amid the arrays": ("penchant.snapshots.format", "_checksum"),
    "before the folder is renamed": ("pathlib:Path", "rename"),
    "before the pointer's transaction": ("penchant.store.versions", "add"),
    "within the pointer's transaction": ("penchant.store.state:State", "_asdict"),
    "after the pointer has moved": ("penchant.store.trainings", "record_outcome"),
    "amid pruning": ("penchant.snapshots.storage:SnapshotStore", "remove"),
}


def main(step, signal_name):
    train = job.train
    owner, name = resolve_name(STEPS[step][0]), STEPS[step][1]
    original = getattr(owner, name)

    beating, update = threading.Lock(), trainings._update

    def beat(*arguments, **values):
        with beating:
            return update(*arguments, **values)

    def interrupt(*arguments):
        setattr(owner, name, original)
        # A pause amid a heartbeat would keep SQLite's write lock, and nobody could take over.
        with beating if signal_name == "SIGSTOP" else nullcontext():
            os.kill(os.getpid(), signal.Signals[signal_name])
        return original(*arguments)

    def train_and_arm(*arguments):
        trained, job.train = train(*arguments), train
        setattr(owner, name, interrupt)
        return trained

    job.train, trainings._update = train_and_arm, beat
    loop.run(Settings())


if __name__ == "__main__":
    main(*sys.argv[1:])
