"""Keeps a worker's replica in step with the database and the active snapshot."""

import asyncio
import logging
import sys
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeAlias, TypeVar

from penchant.errors import Unavailable
from penchant.model.model import Profile
from penchant.recommender.loaded_model import LoadedModel
from penchant.recommender.steps import finish
from penchant.service.http.problems import Problem
from penchant.service.live.daily_counts import CountedDaysCache
from penchant.service.live.freshness import Poller
from penchant.service.live.loading import Loader
from penchant.service.live.scheduling import Lanes, Scheduler
from penchant.snapshots.storage import SnapshotStore
from penchant.store import feed
from penchant.store.database import Store
from penchant.store.replica import Replica, still_continues

Result = TypeVar("Result")
# By user: a revision of theirs, and a profile that is at least as new.
FoldedIn: TypeAlias = dict[int, tuple[int, Profile]]
# Reading this many rows takes about a millisecond, and about ten.
_FEW_ROWS, MANY_ROWS = 1_000, 10_000
# How long reads wait for a snapshot that somebody expects to see at once.
_SWAP_PATIENCE = 1.0
# Polls this far apart mean that nobody is reading.
_QUIET = 0.1

logger = logging.getLogger(__name__)


class LiveReplica(Replica):
    """With the work that a worker's requests share, which goes by this timeline's keys too."""

    def __init__(self, store: Store, changes: feed.Changes) -> None:
        super().__init__(store, changes)
        self.counted_days = CountedDaysCache()
        # Or the first list would wait for it.
        finish(self.recommender.catalogue.by_term.catch_up())
        self.folding_in: dict[tuple[LoadedModel, int], asyncio.Task[FoldedIn]] = {}


class LiveView:
    """Other threads read the database. The replica changes only on the event loop, between requests."""

    def __init__(self, store: Store, snapshot_store: SnapshotStore) -> None:
        self.store = store
        self._loader = Loader(store, snapshot_store)
        before = store.state()
        if before.active_version:
            # The snapshot is verified while the users and items are read.
            self._loader.follow(before.active_version, 0)
        self.replica = LiveReplica.read(store)
        if not still_continues(store, before) or self.replica.state.active_version != before.active_version:
            self._loader.forget()
        self.poller = Poller(self._poll, store)
        self._loop = asyncio.get_running_loop()
        self._readers = Lanes("read", [_FEW_ROWS, MANY_ROWS])
        self.scheduler = Scheduler()
        self._polled_at = 0.0

    @property
    def is_ready(self) -> bool:
        """Whether a model serves, if there is one to serve."""
        replica = self.replica
        return replica.recommender.loaded is not None or not self._loader.is_behind(
            replica.state.active_version
        )

    async def start(self) -> None:
        await asyncio.to_thread(self._follow_pointer, None)
        self.poller.start()

    async def stop(self) -> None:
        await self.poller.stop()
        self._loader.close()
        self._readers.close()

    def require_database(self) -> None:
        if self.poller.is_cut_off:
            raise Unavailable("The database is not available.")

    def require_model(self) -> None:
        if self._loader.has_failed and not self.is_ready:
            raise Unavailable("This server cannot load the active model. Its log has the cause.")

    async def query(self, run: Callable[[Store], Result]) -> Result:
        """Use the store on a thread, or fail at once while the database is known to be away."""
        self.require_database()
        return await asyncio.to_thread(run, self.store)

    async def read_rows(
        self, replica: Replica, query: Callable[[Store, int], Result], most: int = sys.maxsize
    ) -> Result:
        """Run a query by the replica's keys. Past the rows that it is given, it raises OverBudget."""

        def read(budget: int) -> Result:
            # The database may have gone while this waited for a thread.
            self.require_database()
            return query(self.store, budget)

        found = await self._readers.run(read, most=most)
        await self.confirm(replica)
        return found

    async def confirm(self, replica: Replica) -> None:
        """Make sure that rows that were just read are of the replica's timeline. Keys differ in another."""
        if not await self.poller.catch_up():
            raise Unavailable("The database is not available.")
        if self.replica is not replica:
            raise Problem.unavailable("The database was replaced during this request.")

    def peek(self, user: str, item: str) -> float | None:
        """Return what `/predict` would, if that needs no database."""
        recommender = self.replica.recommender
        if (
            not recommender.predictor.has_model
            or (person := recommender.person(recommender.users.key(user))) is None
        ):
            return None
        return recommender.predictor.predict(user, person, item).rating

    def _poll(self) -> None:
        was_quiet, self._polled_at = monotonic() - self._polled_at > _QUIET, monotonic()
        self._pull()
        # A rollback or a command's training shows in the very next read. Busy readers are not held up.
        is_awaited = was_quiet or self.replica.state.pinned or self.replica.recommender.loaded is None
        self._follow_pointer(_SWAP_PATIENCE if is_awaited else 0)

    def _pull(self) -> None:
        replica = self.replica
        changes = feed.poll(self.store, replica.state)
        if changes is None:
            return
        if changes.from_scratch or changes.state.active_version is None:
            self._loader.forget()
        if changes.from_scratch:
            self.replica = LiveReplica(self.store, changes)
        else:
            for part in replica.parts_of(changes):
                self._on_loop(replica.apply, part, *replica.prepare_to_apply(self.store, part))

    def _follow_pointer(self, patience: float | None) -> None:
        replica, active = self.replica, self.replica.state.active_version
        if active and (loaded := self._loader.follow(active, patience)):
            # The snapshot may be newer than the last poll, and hold keys that the replica lacks.
            self._pull()
            if self.replica is replica and (replica.state.active_version or 0) >= active:
                self._on_loop(replica.serve, loaded, *replica.prepare_to_serve(self.store, loaded))
                logger.info("Serving model version %d.", loaded.version)
                self._loader.confirm()

    def _on_loop(self, change: Callable[..., None], *arguments: Any) -> None:
        async def apply() -> None:
            change(*arguments)

        asyncio.run_coroutine_threadsafe(apply(), self._loop).result()
