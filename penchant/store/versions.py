"""The published versions, and the pointer to the active one."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from penchant import times
from penchant.errors import PenchantError
from penchant.phrases import counted
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.datasets import has_picks
from penchant.store.state import State
from penchant.store.trainings import Outcome, check_lease

_versions = tables.versions.c
# A version's row outlives its snapshot, to show how the metrics have moved.
_REMEMBERED = 100
# So many versions that were refused, or whose snapshots may turn up again, are kept beside the good ones.
_DOUBTFUL_KEPT = 2
# The damage of a version whose snapshot no process finds.
GONE = "its snapshot is missing"
_MISSED = select(tables.versions).where(
    _versions.number == select(tables.state.c.active_version).scalar_subquery(),
    _versions.missing_since.is_not(None),
)


class NoSuchVersion(PenchantError):
    """The version never existed, or its snapshot is gone or damaged."""


class Superseded(PenchantError):
    """What a training started from was replaced while it ran."""


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    created_at: int
    path: str  # of the snapshot, below the snapshot folder or bucket
    checksum: str  # of its manifest
    size: int  # in bytes
    revision: int  # the version has seen the changes up to this one
    event_count: int  # the state's at that revision
    rating_count: int
    seconds: float
    record: dict[str, Any]  # settings and held-out metrics
    rejection_reason: str | None = None  # why the gate kept it from serving
    damage: str | None = None  # why its snapshot was refused
    pruned: bool = False  # its snapshot is gone
    missing_since: int | None = None  # when a process missed its snapshot, unless another has found it since

    @property
    def pick_count(self) -> int:
        """The ratings and the seen events."""
        return int(self.record.get("picks", self.rating_count))

    @property
    def trained_on(self) -> str:
        seen = max(self.pick_count - self.rating_count, 0)
        parts = {"rating": self.rating_count, "seen event": seen}
        return " and ".join(counted(count, noun) for noun, count in parts.items() if count)

    @property
    def may_be_sound(self) -> bool:
        """A snapshot that is taken to be gone may be in a place where no running process looked."""
        return self.damage in (None, GONE)


def list_versions(store: Store, *, with_pruned: bool = True) -> list[Version]:
    """Return the versions, newest first."""
    with store.connect() as connection:
        return _select(connection) if with_pruned else _select(connection, ~_versions.pruned)


def newest(store: Store) -> Version | None:
    """Return the last version, even if it has been pruned."""
    with store.connect() as connection:
        last = select(func.max(_versions.number)).scalar_subquery()
        return next(iter(_select(connection, _versions.number == last)), None)


def add(store: Store, draft: Version, start: State, holder: str | None) -> tuple[Version, Outcome]:
    """Number a version whose snapshot is whole, and activate it unless it was rejected or a pin holds.

    `start` is the state that it was trained from, and `holder` the background trainer, if that trained it.
    """
    with store.change() as change:
        connection, state = change.connection, change.state
        check_lease(connection, holder)
        if not change.continues(start):
            raise Superseded("The database was restored during the training. Train again.")
        if holder and state.active_version != start.active_version:
            raise Superseded("Another version was activated during the training.")
        number = (connection.scalar(select(func.max(_versions.number))) or 0) + 1
        version = replace(draft, number=number)
        row = asdict(version) | {
            "record": orjson.dumps(version.record, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        }
        connection.execute(insert(tables.versions), row)
        if version.rejection_reason:
            return version, Outcome.refused
        # A pin on a damaged version would keep the service from ever recovering.
        if state.pinned and _select(
            connection, _versions.number == state.active_version, _versions.damage.is_(None)
        ):
            return version, Outcome.held
        change.state = state._replace(active_version=number, pinned=False)
        return version, Outcome.activated


def find(store: Store, number: int) -> Version:
    with store.connect() as connection:
        return _find(connection, number)


def pin(store: Store, number: int) -> None:
    """Activate a version, and keep it active until `release`. Check its snapshot first."""
    with store.change() as change:
        _find(change.connection, number)
        change.connection.execute(
            update(tables.versions).where(_versions.number == number).values(damage=None, missing_since=None)
        )
        change.state = change.state._replace(active_version=number, pinned=True)


def release(store: Store) -> bool:
    """End a pin and ask for a new version. Return whether there was a pin."""
    with store.change() as change:
        was_pinned = change.state.pinned
        if was_pinned:
            change.state = change.state._replace(pinned=False)
            change.request_training()
        return was_pinned


def retire(store: Store, holder: str) -> None:
    """Stop serving any version if no rating or seen event is left of all that it learned."""
    with store.change() as change:
        check_lease(change.connection, holder)
        if not change.state.pinned and not has_picks(change.connection):
            change.state = change.state._replace(active_version=None)
            change.connection.execute(update(tables.versions).values(pruned=True))


def report_damage(store: Store, version: Version, damage: str) -> None:
    _mark(store, version, damage, _versions.damage.is_(None))


def report_missing(store: Store, version: Version) -> None:
    """Note that this process does not find the snapshot. `penchant.snapshots.watch` says what follows."""
    if version.missing_since is None:
        with store.write() as connection:
            is_news = _versions.path == version.path, _versions.missing_since.is_(None)
            connection.execute(update(tables.versions).where(*is_news).values(missing_since=times.now()))


def missed(store: Store) -> Version | None:
    """Return the active version, if a process has missed its snapshot and none has found it since."""
    with store.connect() as connection:
        row = connection.execute(_MISSED).first()
    return _version_of(row) if row else None


def report_found(store: Store, version: Version) -> None:
    with store.write() as connection:
        found = update(tables.versions).where(_versions.path == version.path)
        connection.execute(found.values(missing_since=None, damage=func.nullif(_versions.damage, GONE)))


def report_gone(store: Store, version: Version) -> bool:
    """Mark a missed version as damaged, unless its snapshot has been found meanwhile."""
    return _mark(store, version, GONE, _versions.missing_since == version.missing_since)


def _mark(store: Store, version: Version, damage: str, condition: ColumnElement[bool]) -> bool:
    with store.change() as change:
        is_news = _versions.path == version.path, condition, ~_versions.pruned
        marked = change.connection.execute(update(tables.versions).where(*is_news).values(damage=damage))
        if marked.rowcount and version.number == change.state.active_version:
            change.request_training()
        return bool(marked.rowcount)


def mark_pruned(store: Store, keep: int, keep_milliseconds: int, holder: str | None) -> list[Version]:
    """Give up the snapshots that are past either limit, except the active one. Return every version."""
    with store.change() as change:
        connection, active = change.connection, change.state.active_version
        check_lease(connection, holder)
        present = _select(connection, ~_versions.pruned)
        recent = [
            one for one in present if one.may_be_sound and one.created_at > times.now() - keep_milliseconds
        ]
        good = [
            one.number for one in recent if not (one.rejection_reason or one.damage) or one.number == active
        ]
        doubtful = [one.number for one in recent[:keep] if one.number not in good]
        kept = {active or 0, *good[:keep], *doubtful[:_DOUBTFUL_KEPT]}
        # While the active one is damaged, any other may be what serves.
        if not any(one.damage for one in present if one.number == active):
            is_spare = _versions.number.not_in(kept), ~_versions.pruned
            connection.execute(update(tables.versions).where(*is_spare).values(pruned=True))
        versions = _select(connection)
        # A request stays met when the version that met it is pruned.
        if any(one.revision >= change.state.training_request for one in versions):
            change.state = change.state._replace(training_request=0)
        if len(versions) > _REMEMBERED:
            is_old = _versions.number <= versions[_REMEMBERED].number
            connection.execute(delete(tables.versions).where(_versions.pruned, is_old))
        return versions


def _find(connection: Connection, number: int) -> Version:
    found = [one for one in _select(connection) if one.number == number]
    if not found or found[0].pruned:
        fate = "has been pruned" if found else "does not exist"
        raise NoSuchVersion(f"Version {number} {fate}. See `penchant models list`.")
    return found[0]


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    rows = connection.execute(select(tables.versions).where(*conditions).order_by(_versions.number.desc()))
    return [_version_of(row) for row in rows]


def _version_of(row: Row[Any]) -> Version:
    fields = dict(zip(_versions.keys(), row, strict=True))
    return Version(**fields | {"record": orjson.loads(row.record)})
