"""Telling a snapshot that is gone from one that a process looks for in the wrong place.

To that process the two look alike, so it only notes in the database that it misses the active snapshot. Any
process that finds the snapshot clears the note. A note that stands is confirmed by a process that has reason
to trust its own settings, and then the version counts as damaged.
"""

import logging
from time import monotonic

from penchant.snapshots.storage import SnapshotStore
from penchant.store import versions
from penchant.store.database import Store
from penchant.store.versions import Version

LOOK_SECONDS = 1.0
_GRACE_SECONDS = 5.0

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, store: Store, snapshot_store: SnapshotStore, *, is_trainer: bool) -> None:
        self._store, self._snapshot_store, self._is_trainer = store, snapshot_store, is_trainer
        self._missed: Version | None = None
        self._missed_at = 0.0

    def look(self) -> None:
        """Answer a note, if there is one. Call this every LOOK_SECONDS."""
        missed = versions.missed(self._store)
        if missed is None:
            return
        if self._snapshot_store.has(missed.path):
            versions.report_found(self._store, missed)
        elif missed != self._missed:
            self._missed, self._missed_at = missed, monotonic()
        elif missed.damage != versions.GONE and monotonic() >= self._missed_at + _GRACE_SECONDS:
            self._missed_at = monotonic()
            if self._trusts_its_settings(missed) and versions.report_gone(self._store, missed):
                log.error(
                    "Version %d is refused: its snapshot is gone from %s.",
                    missed.number,
                    self._snapshot_store.location,
                )

    def _trusts_its_settings(self, missed: Version) -> bool:
        """A trainer may start anew in any place that works. Others have to see that the place was in use."""
        if self._is_trainer:
            return self._snapshot_store.takes_writes()
        kept = versions.list_versions(self._store, with_pruned=False)
        return self._snapshot_store.has_folder_for(missed.path) or any(
            self._snapshot_store.has(one.path) for one in kept
        )
