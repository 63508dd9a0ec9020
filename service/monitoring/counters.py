"""Running totals over all of one server's workers."""

import asyncio
import fcntl
import json
import os
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

# What is counted, then its labels.
Series: TypeAlias = tuple[Any, ...]
# By what is counted, and then by labels.
Sums: TypeAlias = defaultdict[str, defaultdict[Series, float]]


class Counters:
    """A worker adds to `counts`, and shares them through a file of its own in the server's folder.

    prometheus-client's multiprocess mode adds 3 µs, or 7%, to a prediction (`python -m benchmarks.plumbing`).
    A new worker carries on with a dead one's file, so no total falls and no files pile up.
    """

    def __init__(self, folder: Path) -> None:
        self._file = _lock_file(folder)
        self._flushed = _read(self._file) if self._file.exists() else {}
        self.counts: defaultdict[Series, float] = defaultdict(float, self._flushed)
        self._flushing = asyncio.Lock()

    async def flush(self) -> None:
        async with self._flushing:
            if (counts := dict(self.counts)) != self._flushed:
                # On a full disk the counts wait in memory.
                with suppress(OSError):
                    await asyncio.to_thread(self._write, counts)

    async def sums(self) -> Sums:
        """Add up what the workers have flushed."""
        await self.flush()
        return await asyncio.to_thread(self._add_up)

    def _write(self, counts: dict[Series, float]) -> None:
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(list(counts.items())))
        draft.replace(self._file)
        self._flushed = counts

    def _add_up(self) -> Sums:
        sums: Sums = defaultdict(lambda: defaultdict(float))
        for file in self._file.parent.glob("*.json"):
            for (name, *labels), amount in _read(file).items():
                sums[name][tuple(labels)] += amount
        return sums


def _lock_file(folder: Path) -> Path:
    """Return the first file that no living process has locked. The lock lasts as long as this one."""
    with suppress(OSError):
        for number in count():
            lock = os.open(folder / f"{number}.lock", os.O_CREAT | os.O_RDWR, 0o600)
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return folder / f"{number}.json"
            os.close(lock)
    # A worker serves even if its folder has gone or takes no locks.
    return folder / f"process-{os.getpid()}.json"


def _read(file: Path) -> dict[Series, float]:
    return {tuple(series): amount for series, amount in json.loads(file.read_text())}
