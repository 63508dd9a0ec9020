"""What is stored, what is active, how stale that is, and what the trainer did."""

from dataclasses import dataclass

from penchant.scale import Scale
from penchant.store.database import Store
from penchant.store.trainings import Activity, activity
from penchant.store.versions import Version, list_versions


@dataclass(frozen=True, slots=True)
class Status:
    scale: Scale
    active: Version | None
    pinned: bool
    events_since: int  # ratings, deletions and seen events that the active version has not learned
    training_requested: bool
    activity: Activity
    versions: list[Version]  # those that still have a snapshot, newest first


def read_status(store: Store) -> Status:
    """Read a few small rows."""
    state = store.state()
    versions = list_versions(store, with_pruned=False)
    active = next((one for one in versions if one.number == state.active_version), None)
    events_since = state.event_count - (active.event_count if active else 0)
    requested = state.training_request > max((one.revision for one in versions), default=0)
    return Status(
        state.scale, active, state.pinned, max(events_since, 0), requested, activity(store), versions
    )
