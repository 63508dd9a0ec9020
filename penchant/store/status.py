"""What is stored, what is active, how stale that is, and what the trainer did."""

from dataclasses import dataclass

from sqlalchemy import func, select

from penchant.scale import Scale
from penchant.store import tables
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


@dataclass(frozen=True, slots=True)
class Totals:
    users: int
    items: int
    ratings: int
    seen: int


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


def count_totals(store: Store) -> Totals:
    """Count the rows of the large tables, which takes time in proportion to them."""
    counts = [select(func.count(table.c.id)) for table in (tables.users, tables.items)]
    counts += [select(func.count()).select_from(table) for table in (tables.ratings, tables.seen)]
    with store.patient().connect() as connection:
        return Totals(*connection.execute(select(*(count.scalar_subquery() for count in counts))).one())
