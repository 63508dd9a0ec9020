"""Running totals over all of one server's workers."""

import asyncio
import json
import secrets
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

# What is counted, then its labels.
Series: TypeAlias = tuple[Any, ...]
# By what is counted, and then by labels.
Sums: TypeAlias = defaultdict[str, defaultdict[Series, float]]


class Tally:
    """A worker adds to `counts`, and shares them through a file of its own in the server's folder.

    prometheus-client's multiprocess mode does the same, but with a lock and a write for every
    observation. A dead worker's file stays, so that no total ever falls.
    """

    def __init__(self, folder: Path) -> None:
        self.counts: defaultdict[Series, float] = defaultdict(float)
        self._file = folder / f"{secrets.token_hex(8)}.json"
        self._shared: dict[Series, float] = {}
        self._sharing = asyncio.Lock()

    async def share(self) -> None:
        async with self._sharing:
            if (counts := dict(self.counts)) != self._shared:
                # On a full disk the counts wait in memory.
                with suppress(OSError):
                    await asyncio.to_thread(self._write, counts)

    async def sums(self) -> Sums:
        """Add up what the workers have shared."""
        await self.share()
        return await asyncio.to_thread(self._add_up)

    def _write(self, counts: dict[Series, float]) -> None:
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(list(counts.items())))
        draft.replace(self._file)
        self._shared = counts

    def _add_up(self) -> Sums:
        sums: Sums = defaultdict(lambda: defaultdict(float))
        for file in self._file.parent.glob("*.json"):
            for (name, *labels), count in json.loads(file.read_text()):
                sums[name][tuple(labels)] += count
        return sums
