"""What one request reads: a Recommender, and from the database whatever that lacks for the answer."""

import asyncio
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from penchant.errors import Unavailable
from penchant.model.item_graph import dislike_threshold
from penchant.model.model import Profile
from penchant.model.query import OverBudget, Ranked
from penchant.recommender.loaded_model import LoadedModel, Person
from penchant.service.live.daily_counts import CountedDays
from penchant.service.live.view import MANY_ROWS, FoldedIn, LiveView
from penchant.store.database import Store
from penchant.store.id_allocator import hash_id
from penchant.store.ratings import histories

Result = TypeVar("Result")
_USERS_A_QUERY = 50


class Reading:
    """It holds on to one Recommender, so an answer never mixes versions, however long it takes."""

    __slots__ = ("_replica", "_view", "recommender", "scheduler", "stale", "version")

    def __init__(self, view: LiveView, is_fresh: bool, is_public: bool = False) -> None:
        self._view, self._replica, self.scheduler = view, (replica := view.replica), view.scheduler
        self.recommender = recommender = replica.public_recommender if is_public else replica.recommender
        self.version = recommender.loaded.version if recommender.loaded else None
        self.stale = not (is_fresh and (recommender.loaded or view.is_ready))

    async def person(self, user: str) -> Person:
        key = self.recommender.users.key(user)
        known = self.recommender.person(key)
        return (await self.people([key]))[key] if known is None else known

    async def people(self, keys: Iterable[int | None]) -> dict[int | None, Person]:
        """Return the users as they are now or, if the database is away, as they last were."""
        found: dict[Any, Any] = {key: self.recommender.person(key) for key in keys}
        missing, loaded = [key for key, known in found.items() if known is None], self.recommender.loaded
        for start in range(0, len(missing), _USERS_A_QUERY):
            assert loaded
            some, folded = missing[start : start + _USERS_A_QUERY], {}
            try:
                if not self.stale:
                    folded = await self._fold_in(loaded, some)
            except Unavailable:
                self.stale = True
            for key in some:
                found[key] = folded[key][1] if folded else loaded.recall(key, 0) or key
        return found

    def is_unknown(self, item: str) -> bool:
        """Whether the item neither exists nor was deleted."""
        catalogue, secret = self.recommender.catalogue, self._replica.state.secret
        return item not in catalogue.keys and hash_id(secret, item) not in catalogue.deleted

    async def most_picked(self, days: int) -> Ranked | None:
        cache, counted = self._replica.counted_days, None
        if not self.stale:
            with suppress(Unavailable):
                counted = await cache.current(days, self._count)
        if counted is None:
            counted, self.stale = cache.last(days), True
        return await counted.ranking(days, self.recommender.public is not None) if counted else None

    def require_database(self) -> None:
        self._view.require_database()

    async def fetch_by_key(self, query: Callable[[Store, int], Result], most: int = sys.maxsize) -> Result:
        return await self._view.read_rows(self._replica, query, most)

    async def _count(self, span: int) -> CountedDays:
        loaded, scale = self.recommender.loaded, self.recommender.scale
        least_rating = dislike_threshold(scale, loaded.model.graph.like_threshold if loaded else scale.high)
        counted = await self._view.query(lambda store: CountedDays(store, span, least_rating))
        await self._view.confirm(self._replica)
        return counted

    async def _fold_in(self, loaded: LoadedModel, users: Sequence[int]) -> FoldedIn:
        """A long history is read alone, and by one request at a time."""
        if len(users) == 1:
            return await self._share_fold_in(loaded, users[0])
        try:
            return await self._read_and_fold_in(loaded, users, MANY_ROWS)
        except OverBudget:
            first = await self._fold_in(loaded, users[: len(users) // 2])
            return first | await self._fold_in(loaded, users[len(users) // 2 :])

    async def _share_fold_in(self, loaded: LoadedModel, user: int) -> FoldedIn:
        """Wait for the user's running fold-in. If that began before their last write, wait for the next."""
        running = self._replica.folding_in

        async def run() -> FoldedIn:
            try:
                return await self._read_and_fold_in(loaded, [user], sys.maxsize)
            finally:
                del running[loaded, user]

        # An erasure meanwhile takes the user's revision back, so the second one has to do.
        revision = self.recommender.users.revision(user)
        for _ in range(2):
            if (loaded, user) not in running:
                running[loaded, user] = asyncio.create_task(run())
            folded = await asyncio.shield(running[loaded, user])
            if folded[user][0] >= revision:
                break
        return folded

    async def _read_and_fold_in(self, loaded: LoadedModel, users: Sequence[int], most: int) -> FoldedIn:
        def read(store: Store, budget: int) -> dict[int, Profile]:
            return {user: loaded.model.fold_in(one) for user, one in histories(store, users, budget).items()}

        revisions = {user: self.recommender.users.revision(user) for user in users}
        profiles = await self.fetch_by_key(read, most)
        for user, revision in revisions.items():
            loaded.remember(user, revision, profiles[user])
        return {user: (revision, profiles[user]) for user, revision in revisions.items()}
