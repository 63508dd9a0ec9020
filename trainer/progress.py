"""Telling a caller how far a training is."""

from collections.abc import Callable, Collection
from concurrent.futures import Future, as_completed
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Progress:
    report: Callable[[str, int, int], None]  # stage, done, total

    def gather(self, stage: str, running: Collection[Future[Any]]) -> list[Any]:
        """Wait for the tasks, reporting each as it ends, and return their results in order."""
        if running:
            self.report(stage, 0, len(running))
        for done, future in enumerate(as_completed(running), 1):
            future.result()
            self.report(stage, done, len(running))
        return [future.result() for future in running]
