"""Compares a sample of incoming ratings with what the service would have predicted just before."""

import asyncio
import random
from collections.abc import Sequence
from time import monotonic

from penchant import times
from penchant.service.live.view import LiveView
from penchant.service.monitoring.counters import Counters
from penchant.store.events import Rating

_SAMPLES_A_SECOND = 50
# So that one large batch does not crowd out the ratings that come singly.
_SAMPLES_A_BATCH = 10
# An older rating is part of a backfill or a replay, and the model may have been trained on it.
_RECENT_MILLISECONDS = 3_600_000


class LiveError:
    def __init__(self, view: LiveView, counters: Counters) -> None:
        self._view = view
        self._counts = counters.counts
        self._second = self._samples_left = 0

    def observe(self, batch: Sequence[Rating]) -> None:
        """Take a batch that is about to be queued."""
        if (second := int(monotonic())) != self._second:
            self._second, self._samples_left = second, _SAMPLES_A_SECOND
        if size := min(self._samples_left, _SAMPLES_A_BATCH, len(batch)):
            self._samples_left -= size
            # This runs once the request waits for its commit, and before any poll can bring that in.
            asyncio.get_running_loop().call_soon(self._compare, random.sample(batch, size))

    def _compare(self, sample: list[Rating]) -> None:
        view = self._view
        earliest = times.now() - _RECENT_MILLISECONDS
        for user, item, rating, at in sample:
            is_live = rating in view.replica.state.scale and (at is None or at >= earliest)
            if is_live and (predicted := view.peek(user, item)) is not None:
                self._counts["live_samples",] += 1
                self._counts["live_squared_error",] += (predicted - rating) ** 2
