"""Loads the active snapshot in the background, while the one before goes on serving."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from time import monotonic

from penchant.errors import PenchantError, Unavailable
from penchant.recommender.loaded_model import LoadedModel
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.snapshots.watch import LOOK_SECONDS, Watch
from penchant.store.database import Store

_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


class Loader:
    def __init__(self, store: Store, snapshot_store: SnapshotStore) -> None:
        self._store, self._snapshot_store = store, snapshot_store
        self._thread = ThreadPoolExecutor(1, "loader")
        self._job: Future[tuple[LoadedModel | None, bool]] | None = None
        self._watch = Watch(store, snapshot_store, is_trainer=False)
        self._look: Future[None] | None = None
        self._look_at = 0.0
        # The active version when the job began, and when the last finished one did. If that version
        # is damaged, another one serves in its place.
        self._target: int | None = None
        self._reached: int | None = None
        self._retry_at = 0.0
        self.has_failed = self._has_model = False

    def is_behind(self, active: int | None) -> bool:
        return active not in (None, self._reached)

    def follow(self, active: int, patience: float | None) -> LoadedModel | None:
        """Return a model that has finished loading, until `confirm` says that it serves.

        Start to load if the active version is a new one, and then wait up to `patience` seconds.
        With None, wait for any load to end.
        A retry is not waited for, or reads would stall for as long as the snapshots are out of reach.
        """
        if self._target and active < self._target:
            # What is being loaded has been rolled back from.
            self._job = None
        if self._job is None and self.is_behind(active) and monotonic() >= self._retry_at:
            self._job, self._target = self._thread.submit(self._load, not self._has_model), active
            wait([self._job], 0 if self.has_failed else patience)
        elif self._job and patience is None:
            wait([self._job])
        self._keep_watch()
        if self._job is None or not self._job.done():
            return None
        if error := self._job.exception():
            details = None if isinstance(error, PenchantError) else error
            logger.error("Cannot load the active model: %s", error, exc_info=details)
            self._job, self._retry_at, self.has_failed = None, monotonic() + _RETRY_SECONDS, True
            return None
        if (loaded := self._job.result()[0]) is None:
            self.confirm()
        return loaded

    def confirm(self) -> None:
        loaded, is_fallback = self._job.result() if self._job else (None, False)
        self._job, self.has_failed = None, is_fallback
        self._has_model |= loaded is not None
        if not is_fallback:
            self._reached = self._target

    def forget(self) -> None:
        """Disown what has been loaded and what is being loaded."""
        self._job = self._target = self._reached = None
        self.has_failed = self._has_model = False

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _load(self, allow_fallback: bool) -> tuple[LoadedModel | None, bool]:
        snapshot = load_snapshot(self._store, self._snapshot_store, allow_fallback=allow_fallback)
        if snapshot is None:
            return None, False
        return LoadedModel(
            snapshot.model, snapshot.version.number, snapshot.version.revision
        ), snapshot.is_fallback

    def _keep_watch(self) -> None:
        def look() -> None:
            with suppress(Unavailable):
                self._watch.look()

        if monotonic() >= self._look_at and (self._look is None or self._look.done()):
            self._look, self._look_at = self._thread.submit(look), monotonic() + LOOK_SECONDS
