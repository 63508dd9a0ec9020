"""What one request reads."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from penchant.errors import Unavailable
from penchant.model.model import Profile
from penchant.model.query import Ranked
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.live.folding import fold_in
from penchant.service.live.trends import Trend
from penchant.service.live.view import LiveView
from penchant.store.database import Store
from penchant.store.id_allocator import hash_id

Result = TypeVar("Result")
_USERS_A_QUERY = 50
# This many take a millisecond or so.
ENTRIES_A_TURN = 250


class Reading:
    """It holds on to one edition, so an answer never mixes versions, however long it takes."""

    __slots__ = ("_replica", "_view", "catalogue", "edition", "public", "scale", "stale", "users", "version")

    def __init__(self, view: LiveView, is_fresh: bool, is_public: bool = False) -> None:
        self._view, self._replica = view, (replica := view.replica)
        self.users, self.catalogue, self.scale = replica.users, replica.catalogue, replica.state.scale
        self.public = replica.public_catalogue if is_public else None
        self.edition = edition = replica.public_edition if is_public else replica.edition
        self.version = edition.version if edition else None
        self.stale = not (is_fresh and (edition or view.is_ready))

    def item_key(self, item: str) -> int | None:
        """Return the item's key, if the caller may know that there is such an item."""
        key = self.catalogue.keys.get(item)
        return None if key is None or (self.public and not self.public.exists.item(key)) else key

    async def person(self, user: str) -> Profile | int:
        """Return a folded-in profile, or the key under which the model has the user as they are now."""
        if self.edition is None:
            return -1
        key = self.users.key(user)
        known = self.edition.recall(self.users, key)
        return (await self.people(self.edition, [key]))[key] if known is None else known

    async def people(
        self, edition: LoadedModel, keys: Iterable[int | None]
    ) -> dict[int | None, Profile | int]:
        found: dict[Any, Any] = {key: edition.recall(self.users, key) for key in keys}
        missing = [key for key, known in found.items() if known is None]
        for start in range(0, len(missing), _USERS_A_QUERY):
            some, fitted = missing[start : start + _USERS_A_QUERY], {}
            try:
                if not self.stale:
                    fitted = await fold_in(self._view, self._replica, edition, some)
            except Unavailable:
                self.stale = True
            for key in some:
                found[key] = fitted[key][1] if fitted else edition.folded_in.get(key, 0) or key
        return found

    def is_unheard_of(self, item: str) -> bool:
        """Whether the item neither exists nor was deleted."""
        secret = self._replica.state.secret
        return item not in self.catalogue.keys and hash_id(secret, item) not in self.catalogue.deleted

    async def trend(self, days: int) -> Ranked | None:
        trends, trend = self._replica.trends, None
        if not self.stale:
            with suppress(Unavailable):
                trend = await trends.current(days, self._count)
        if trend is None:
            trend, self.stale = trends.last(days), True
        return await trend.ranking(days, self.public is not None) if trend else None

    async def take_turn(self, entries: int) -> None:
        """Call this before so many items or pairs are worked through on the event loop."""
        if entries >= ENTRIES_A_TURN:
            await self._view.take_turn()

    def require_database(self) -> None:
        self._view.require_database()

    async def fetch(self, query: Callable[..., Result], *arguments: Any) -> Result:
        """Run one of the store's queries, for an answer that memory does not hold."""
        return await asyncio.to_thread(query, self._view.store, *arguments)

    async def fetch_by_key(self, query: Callable[[Store, int], Result]) -> Result:
        return await self._view.read_rows(self._replica, query)

    async def _count(self, span: int) -> Trend:
        self.require_database()
        trend = await self.fetch(Trend, span)
        await self._view.confirm(self._replica)
        return trend
