"""Rolling back to an older version, and pruning the oldest."""

from penchant.settings import Settings
from penchant.snapshots.format import Damaged, Missing, NewerFormat
from penchant.snapshots.storage import SnapshotStore
from penchant.store import versions
from penchant.store.database import Store
from penchant.store.versions import NoSuchVersion, Version

_MILLISECONDS_A_DAY = 86_400_000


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
