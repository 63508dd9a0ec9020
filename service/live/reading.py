"""What one request reads."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from penchant.errors import Unavailable
from penchant.model.model import Profile
from penchant.model.query import Ranked
from penchant.store.roster import hash_id
from service.live.edition import Edition
from service.live.view import LiveView

Result = TypeVar("Result")
_USERS_A_QUERY = 50


class Reading:
    """It holds on to one edition, so an answer never mixes versions, however long it takes."""

    __slots__ = ("_secret", "_view", "catalogue", "edition", "scale", "stale", "users", "version")

    def __init__(self, view: LiveView, is_fresh: bool) -> None:
        replica = view.replica
        self._view, self._secret = view, replica.state.secret
        self.users, self.catalogue, self.scale = replica.users, replica.catalogue, replica.state.scale
        self.edition = edition = replica.edition
        self.version = edition.version if edition else None
        self.stale = not (is_fresh and (edition or view.is_ready))

    async def person(self, user: str) -> Profile | int:
        """Return a folded-in profile, or the key under which the model has the user as they are now."""
        if self.edition is None:
            return -1
        key = self.users.key(user)
        known = self.edition.recall(self.users, key)
        return (await self.people(self.edition, [key]))[key] if known is None else known

    async def people(self, edition: Edition, keys: Iterable[int | None]) -> dict[int | None, Profile | int]:
        found: dict[Any, Any] = {key: edition.recall(self.users, key) for key in keys}
        missing = [key for key, known in found.items() if known is None]
        for start in range(0, len(missing), _USERS_A_QUERY):
            revisions = {key: self.users.revision(key) for key in missing[start : start + _USERS_A_QUERY]}
            try:
                profiles = await self._view.fold_in(edition, revisions) if not self.stale else {}
            except Unavailable:
                profiles, self.stale = {}, True
            for key, revision in revisions.items():
                if key in profiles:
                    edition.folded_in.put(key, revision, profiles[key])
                found[key] = profiles.get(key) or edition.folded_in.get(key, 0) or key
        return found

    def is_unheard_of(self, item: str) -> bool:
        """Whether the item neither exists nor was deleted."""
        return item not in self.catalogue.keys and hash_id(self._secret, item) not in self.catalogue.deleted

    async def trend(self, days: int) -> Ranked | None:
        if not self.stale:
            with suppress(Unavailable):
                return await self._view.trends.count(days)
        self.stale = True
        return self._view.trends.last(days)

    def require_database(self) -> None:
        self._view.require_database()

    async def fetch(self, query: Callable[..., Result], *arguments: Any) -> Result:
        """Run one of the store's queries, for an answer that memory does not hold."""
        return await asyncio.to_thread(query, self._view.store, *arguments)
