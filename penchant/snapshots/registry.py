"""The versions with their snapshots: loading the one that serves, rolling back, and pruning the oldest."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from penchant.errors import Unavailable
from penchant.model.model import Model
from penchant.settings import Settings
from penchant.snapshots.format import Damaged, Missing, NewerFormat, Snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store import versions
from penchant.store.database import Store
from penchant.store.status import read_status
from penchant.store.versions import NoSuchVersion, Version

log = logging.getLogger(__name__)

Opened = TypeVar("Opened")
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True, slots=True)
class LoadedSnapshot:
    version: Version
    model: Model
    snapshot: Snapshot
    is_fallback: bool  # the active version may be sound, though this process does not find it


def load_snapshot(
    store: Store, snapshot_store: SnapshotStore, *, allow_fallback: bool = True
) -> LoadedSnapshot | None:
    """Load the active version or, if that is refused, the newest sound one. None means that there is none.

    The pointer stays where it is, and damage brings on a training. Unavailable means: try again later.
    It is Missing while the active snapshot is neither found nor known to be gone, unless a fallback is.
    """
    found = _open_serving(store, snapshot_store, snapshot_store.load, allow_fallback)
    if found is None:
        return None
    version, snapshot, is_fallback = found
    return LoadedSnapshot(
        version, Model.unpack(snapshot.arrays, snapshot.facts["model"]), snapshot, is_fallback
    )


def verify_snapshot(store: Store, snapshot_store: SnapshotStore) -> None:
    """Read all that `load_snapshot` would from the files, to report any damage."""
    _open_serving(store, snapshot_store, snapshot_store.verify, allow_fallback=False)


def _open_serving(
    store: Store,
    snapshot_store: SnapshotStore,
    open_snapshot: Callable[[str, str], Opened],
    allow_fallback: bool,
) -> tuple[Version, Opened, bool] | None:
    status = read_status(store)
    active = status.active
    if active is None:
        snapshot_store.trim_cache(None)
        return None
    others = [
        one for one in status.versions if one is not active and one.may_be_sound and not one.rejection_reason
    ]
    missing = None
    # A version after the active one is what somebody rolled back from, so it comes last.
    for version in [active, *sorted(others, key=lambda one: one.number > active.number)]:
        try:
            opened = open_snapshot(version.path, version.checksum)
        except Missing as error:
            if version is active and active.damage != versions.GONE:
                missing = error
                with suppress(Unavailable):
                    versions.report_missing(store, active)
                if not allow_fallback:
                    break
        except NewerFormat as error:
            log.error("Version %d is refused. %s", version.number, error)
        except Damaged as error:
            log.error(
                "Version %d is refused: its snapshot in %s is damaged (%s).",
                version.number,
                snapshot_store.location,
                error,
            )
            if not version.damage:
                with suppress(Unavailable):
                    versions.report_damage(store, version, str(error))
        else:
            snapshot_store.trim_cache(version.path)
            return version, opened, missing is not None
    if missing:
        raise missing
    return None


def activate(store: Store, snapshot_store: SnapshotStore, number: int) -> Version:
    """Make a version serve, and pin it until `versions.release`."""
    version = versions.find(store, number)
    try:
        snapshot_store.verify(version.path, version.checksum)
    except Damaged as error:
        raise NoSuchVersion(f"Version {number} is damaged: {error}. Choose another.") from None
    except (Missing, NewerFormat) as error:
        raise NoSuchVersion(str(error)) from None
    versions.pin(store, number)
    return version


def prune(store: Store, snapshot_store: SnapshotStore, settings: Settings, holder: str | None) -> None:
    """Remove old snapshots. The database gives them up first, so none can be activated meanwhile."""
    epoch = store.state().epoch
    age = round(settings.keep_days * _MILLISECONDS_A_DAY)
    listed = versions.mark_pruned(store, settings.keep_versions, age, holder)
    kept = {version.path for version in listed if not version.pruned}
    snapshot_store.sweep(epoch, kept, pruned={version.path for version in listed} - kept)
