"""Loads the active snapshot in the background, while the one before goes on serving."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor, wait
from time import monotonic

from penchant.errors import PenchantError
from penchant.snapshots.archive import Archive
from penchant.snapshots.serving import load_serving
from penchant.store.database import Store
from penchant.store.state import State
from service.live.edition import Edition

_RETRY_SECONDS = 1

logger = logging.getLogger(__name__)


def load_edition(store: Store, archive: Archive) -> Edition | None:
    serving = load_serving(store, archive)
    return Edition(serving.model, serving.version.number, serving.version.revision) if serving else None


class Loader:
    def __init__(self, store: Store, archive: Archive) -> None:
        self._store, self._archive = store, archive
        self._thread = ThreadPoolExecutor(1, "loader")
        self._job: Future[Edition | None] | None = None
        self._target: tuple[str, int | None] | None = None
        self._reached: tuple[str, int | None] | None = None
        self._retry_at = 0.0

    def is_behind(self, state: State) -> bool:
        return state.active_version is not None and self._reached != _pointer(state)

    def follow(self, state: State, patience: float | None) -> Edition | None:
        """Return an edition that has finished loading, until `confirm` says that it serves.

        Start to load if the pointer has moved, and then wait up to `patience` seconds for the result.
        """
        if state.active_version is None:
            self._job = self._reached = None
        if self._job is None and self.is_behind(state) and monotonic() >= self._retry_at:
            self._job = self._thread.submit(load_edition, self._store, self._archive)
            self._target = _pointer(state)
            wait([self._job], patience)
        if self._job is None or not self._job.done():
            return None
        if error := self._job.exception():
            details = None if isinstance(error, PenchantError) else error
            logger.error("Cannot load the active model: %s", error, exc_info=details)
            self._job, self._retry_at = None, monotonic() + _RETRY_SECONDS
            return None
        edition = self._job.result()
        if edition and self._target and self._target[0] == state.epoch:
            return edition
        self.confirm()
        return None

    def confirm(self) -> None:
        self._job, self._reached = None, self._target

    def close(self) -> None:
        self._thread.shutdown(wait=False)


def _pointer(state: State) -> tuple[str, int | None]:
    return state.epoch, state.active_version
