"""Merging staged ratings or seen events into the stored ones, all or nothing.

Rows are compared before the write lock is taken. Only those that change something wait for it, and they
are compared again if anybody wrote in between.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Literal, NamedTuple, Self, TypeAlias

from sqlalchemy import Connection, Table

from penchant.errors import PenchantError
from penchant.scale import Scale
from penchant.store import commit_log, tables
from penchant.store.bulk.batches import EventBatches
from penchant.store.bulk.staging import StagedIds, analyze, create_table, staged
from penchant.store.database import Change, Store
from penchant.store.id_allocator import retire_unused, stamp
from penchant.store.precedence import EventName, rival_times, when_ignored
from penchant.store.state import State, read_state_and_time
from penchant.times import UNDATED

# What became of a row: "gone" is a replay of what was deleted or erased since, "conflict" is an undated
# row that differs from what is stored, and "removed" is a stored row that a mirrored source lacks.
MergeResult: TypeAlias = Literal["added", "replaced", "same", "older", "gone", "conflict", "removed"]
MOST_REMOVED = 0.1
_SHOWN = 5


class Step(NamedTuple):
    """One kind of event: which staged rows `s` are such, and what one sets in a stored row `r`."""

    event: EventName
    condition: str
    assignments: str


class Target(NamedTuple):
    """A table with its columns for a row's value and time, and the SQL that merges into it."""

    table: Table
    value: str
    time: str
    from_staged: str
    has_same_value: str  # given that `r` holds a rival of `s`
    steps: tuple[Step, ...]


RATINGS = Target(
    tables.ratings,
    "rating",
    "rated_at",
    from_staged="s.value",
    has_same_value="r.rating = s.value",
    steps=(Step("rating", "true", "rating = excluded.rating, rated_at = excluded.rated_at"),),
)
SEEN = Target(
    tables.seen,
    "dismissed",
    "seen_at",
    from_staged="(s.value <> 0)",
    has_same_value="true",
    steps=(
        Step(
            "seen",
            "s.value = 0",
            """seen_at = CASE WHEN r.dismissed THEN r.seen_at ELSE excluded.seen_at END,
            plain_seen_at = CASE WHEN r.dismissed THEN excluded.seen_at END""",
        ),
        Step(
            "dismissal",
            "s.value <> 0",
            """dismissed = true, seen_at = excluded.seen_at,
            plain_seen_at = CASE WHEN r.dismissed THEN r.plain_seen_at ELSE r.seen_at END""",
        ),
    ),
)


@dataclass(frozen=True, slots=True)
class Policy:
    on_conflict: Literal["stop", "keep", "replace"] = "stop"
    mirror: bool = False
    allow_mass_deletion: bool = False
    dry_run: bool = False


class Start(NamedTuple):
    """When the import was launched. Whatever was written later prevails over it."""

    revision: int
    time: int
    state: State  # read since then, in the same timeline

    @classmethod
    def of(cls, store: Store, launched_at: float | None) -> Self:
        """`launched_at` is on the clock of `time.monotonic`."""
        with store.read() as connection:
            state, now = read_state_and_time(connection)
            if launched_at is None:
                return cls(state.revision, now, state)
            time = now - math.ceil(1000 * (monotonic() - launched_at))
            return cls(commit_log.revision_at(connection, time), time, state)


_WITH_KEYS = """penchant_staged s
    LEFT JOIN penchant_user_keys u ON u.n = s.user_n LEFT JOIN penchant_item_keys i ON i.n = s.item_n"""


def merge(
    store: Store,
    target: Target,
    events: EventBatches,
    scale: Scale | None,
    policy: Policy,
    start: Start,
    say: Callable[[str], object],
) -> Counter[MergeResult]:
    with staged(store, events.batches) as connection:
        merger = _Merger(connection, target, events, policy, start)
        before = Change.preview(connection)
        merger.compare(before, find_missing=policy.mirror)
        if merger.counts["removed"]:
            say(f"Not in the source: {merger.some_missing()}")
            merger.refuse_mass_deletion()
        if not policy.dry_run and (merger.to_write or merger.counts["removed"]):
            with store.change(connection) as change:
                change.require_timeline_of(start.state)
                change.require_timeline_of(before.state)
                if scale and change.state.chosen_scale not in (None, scale):
                    raise PenchantError(f"The scale became {change.state.scale} meanwhile. Import again.")
                if scale:
                    change.set_scale(scale)
                if change.revision > before.revision + 1:
                    merger.compare(change)
                merger.write(change)
        return merger.counts


class _Merger:
    def __init__(
        self, connection: Connection, target: Target, events: EventBatches, policy: Policy, start: Start
    ) -> None:
        self._connection, self._target, self._policy, self._start = connection, target, policy, start
        self._run = connection.exec_driver_sql
        self._ids = (
            StagedIds(connection, "user", tables.users, events.users),
            StagedIds(connection, "item", tables.items, events.items),
        )
        self.counts: Counter[MergeResult] = Counter(added=events.count)  # type: ignore[assignment]

    @property
    def to_write(self) -> int:
        return self.counts["added"] + self.counts["replaced"]

    def compare(self, change: Change, find_missing: bool = False) -> None:
        """Count each row's result, and leave staged only the rows that are to be written."""
        any_known = [ids.look_up(change) for ids in self._ids]
        if find_missing:
            self._find_missing()
        if not any(any_known):
            return
        create_table(self._connection, "penchant_compared", self._compared_rows())
        self.counts["added"] = self.counts["replaced"] = 0
        self.counts.update(dict(self._run("SELECT result, count(*) FROM penchant_compared GROUP BY 1").all()))
        self._run("DROP TABLE penchant_staged")
        to_write = (
            "SELECT user_n, item_n, value, at FROM penchant_compared WHERE result IN ('added', 'replaced')"
        )
        create_table(self._connection, "penchant_staged", to_write)
        self._run("DROP TABLE penchant_compared")
        analyze(self._connection, "penchant_staged")
        for ids in self._ids:
            ids.forget_unstaged()
        if self.counts["conflict"] and self._policy.on_conflict == "stop":
            raise PenchantError(
                f"{self.counts['conflict']:,} rows without a date differ from what is stored, or were "
                "deleted here, so nothing was imported. Add --keep to leave those as they are, or --replace "
                "to take the source's."
            )

    def some_missing(self) -> str:
        pairs = self._run(f"""SELECT u.id, i.id FROM (SELECT * FROM penchant_missing LIMIT {_SHOWN}) m
            JOIN {tables.users.name} u ON u.key = m.user_key
            JOIN {tables.items.name} i ON i.key = m.item_key""")
        more = ", ..." if self.counts["removed"] > _SHOWN else ""
        return ", ".join(f"({user!r}, {item!r})" for user, item in pairs) + more

    def refuse_mass_deletion(self) -> None:
        removed = self.counts["removed"]
        stored = self._run(f"SELECT count(*) FROM {self._target.table.name}").scalar_one()
        if removed > MOST_REMOVED * stored and not (self._policy.allow_mass_deletion or self._policy.dry_run):
            raise PenchantError(
                f"--mirror would delete {removed:,} of {stored:,} stored rows, so nothing was changed. "
                "Check that the source is complete, then add --allow-mass-deletion."
            )

    def write(self, change: Change) -> None:
        # A user whose rows are all exchanged must not be left without any in between.
        if self.to_write:
            self._insert(change)
        if self.counts["removed"]:
            self._remove_missing(change)
        change.count_events(self.to_write + self.counts["removed"])

    def _insert(self, change: Change) -> None:
        target = self._target
        user_key, item_key = (ids.give_keys(change) for ids in self._ids)
        columns = f"user_key, item_key, {target.value}, {target.time}, revision"
        values = f"{target.from_staged}, nullif(s.at, {UNDATED}), {change.revision}"
        with _indexes_rebuilt(change, target.table, self.to_write):
            for number, step in enumerate(target.steps):
                upsert = f"""ON CONFLICT (user_key, item_key)
                    DO UPDATE SET {step.assignments}, revision = excluded.revision"""
                self._run(f"""INSERT INTO {target.table.name} AS r ({columns})
                    SELECT {user_key}, {item_key}, {values} FROM {_WITH_KEYS}
                    WHERE {step.condition} {upsert if number or self.counts["replaced"] else ""}""")

    def _compared_rows(self) -> str:
        times, results = [], []
        for step in self._target.steps:
            at, result = self._time_and_result(step.event)
            times.append(f"WHEN {step.condition} THEN {at}")
            results.append(f"WHEN {step.condition} THEN {result}")
        return f"""SELECT s.user_n, s.item_n, s.value,
                CASE {" ".join(times)} END AS at, CASE {" ".join(results)} END AS result
            FROM {_WITH_KEYS}
            LEFT JOIN {self._target.table.name} r ON r.user_key = u.key AND r.item_key = i.key
            LEFT JOIN {tables.deletions.name} d ON d.user_key = u.key AND d.item_key = i.key"""

    def _time_and_result(self, event: EventName) -> tuple[str, str]:
        """An undated row conflicts with whatever differs. If it replaces that, it is dated at the start."""
        rivals, has_same_value = ", ".join(rival_times(event)), self._target.has_same_value
        has_rival = f"coalesce({rivals}, NULL) IS NOT NULL"
        conflicts = f"""s.at = {UNDATED} AND CASE WHEN {has_rival} THEN NOT {has_same_value}
            ELSE coalesce(d.deleted_at, i.erased_at) IS NOT NULL END"""
        at = "s.at"
        if self._policy.on_conflict == "replace":
            at = f"CASE WHEN {conflicts} THEN {self._start.time} ELSE s.at END"
        result = f"""CASE
            WHEN s.at = {UNDATED} AND {has_rival} AND {has_same_value} THEN 'same'
            WHEN s.at = {UNDATED} AND u.erased_at IS NOT NULL THEN 'gone'
            WHEN {at} = {UNDATED} AND {conflicts} THEN 'conflict'
            {when_ignored(event, at)}
            WHEN r.user_key IS NULL THEN 'added'
            WHEN s.at IN ({rivals}) AND {has_same_value} THEN 'same'
            ELSE 'replaced' END"""
        return at, result

    def _find_missing(self) -> None:
        missing = f"""SELECT user_key, item_key FROM {self._target.table.name}
            WHERE revision <= {self._start.revision} EXCEPT SELECT u.key, i.key FROM {_WITH_KEYS}"""
        create_table(self._connection, "penchant_missing", missing)
        analyze(self._connection, "penchant_missing")
        self.counts["removed"] = self._run("SELECT count(*) FROM penchant_missing").scalar_one()

    def _remove_missing(self, change: Change) -> None:
        """This leaves no dated deletion, so a row that returns to the source returns here too."""
        self.counts["removed"] = self._run(f"""DELETE FROM {self._target.table.name}
            WHERE (user_key, item_key) IN (SELECT user_key, item_key FROM penchant_missing)
            AND revision <= {self._start.revision}""").rowcount
        for ids in self._ids:
            keys = self._run(f"SELECT DISTINCT {ids.name}_key FROM penchant_missing").scalars().all()
            stamp(change, ids.id_table, keys)
            retire_unused(change, ids.id_table, keys)


@contextmanager
def _indexes_rebuilt(change: Change, table: Table, rows: int) -> Iterator[None]:
    """Building an index is eight times as fast as adding to one.

    PostgreSQL blocks the table's readers meanwhile, so there it is only for a first import, before
    which no prediction or list reads the table.
    """
    stored, is_sqlite = change.state.event_count, change.connection.dialect.name == "sqlite"
    is_quicker = 8 * rows > stored if is_sqlite else not stored and _may_lock(change.connection, table)
    indexes = table.indexes if is_quicker else set()
    for index in indexes:
        index.drop(change.connection)
    yield
    if is_sqlite:
        # It sorts in pieces of the cache's size, and is quickest with those that fit the processor's.
        change.connection.exec_driver_sql("PRAGMA cache_size = -4000")
    for index in indexes:
        index.create(change.connection)


def _may_lock(connection: Connection, table: Table) -> bool:
    """Only the owner may drop an index, and it would wait for an import that waits for this one."""
    query = f"""SELECT pg_has_role(relowner, 'USAGE')
        AND NOT EXISTS (SELECT FROM pg_locks WHERE relation = c.oid AND pid <> pg_backend_pid())
        FROM pg_class c WHERE c.oid = '{table.name}'::regclass"""
    return bool(connection.exec_driver_sql(query).scalar())
