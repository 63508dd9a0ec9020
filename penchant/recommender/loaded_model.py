"""One version of the model, with what the worker has worked out on top of it."""

import asyncio
from collections import OrderedDict
from dataclasses import replace

from penchant.arrays import Keys
from penchant.model.ceilings import Ceilings
from penchant.model.model import Model, Profile
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.new_items import Evidence, NewItems
from penchant.recommender.users import UserDirectory
from penchant.scale import Scale

_CACHE_BYTES = 32 << 20
# What Python's objects add to the arrays of one profile.
_OVERHEAD_BYTES = 1_500


class LoadedModel:
    def __init__(self, model: Model, version: int, revision: int, ceilings: Ceilings | None = None) -> None:
        self.model = model
        self.version = version
        # The model has seen every change up to this one.
        self.revision = revision
        self.stranger = model.profile(-1)
        self.new_items = NewItems(model, ceilings or Ceilings(model.item_shifts(), model.item_counts))
        self.folded_in = ProfileCache(_CACHE_BYTES)
        # The fold-in that is running for a user, which all of that user's requests wait for.
        self.fitting: dict[int, asyncio.Task[dict[int, tuple[int, Profile]]]] = {}

    def follow(self, catalogue: Catalogue, scale: Scale, evidence: Evidence) -> None:
        self.new_items.update(catalogue, evidence)
        if self.model.scale != scale:
            self.model = replace(self.model, scale=scale)

    def recall(self, users: UserDirectory, user: int | None) -> Profile | int | None:
        """Return the user's key if the model is up to date on them, else their profile if one is at hand."""
        if user is None:
            return -1
        revision = users.revision(user)
        return user if revision <= self.revision else self.folded_in.get(user, revision)

    def profile(self, user: Profile | int) -> Profile:
        return user if isinstance(user, Profile) else self.model.profile(user)

    def popularity(self, items: Keys) -> Keys:
        """Return `rating_count` for many items."""
        parts = self.model.item_counts, self.new_items.counts
        trained, new = (counts.take(items, mode="clip") * (items < len(counts)) for counts in parts)
        return trained + new

    def knows_user(self, user: Profile | int) -> bool:
        return user.has_factors if isinstance(user, Profile) else _count(self.model.user_counts, user) > 0

    def rating_count(self, item: int) -> int:
        """Return how many ratings the item's predictions rest on."""
        return _count(self.model.item_counts, item) or _count(self.new_items.counts, item)


class ProfileCache:
    """The profiles that were used last, each with the revision of the user that it is at least as new as."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._profiles: OrderedDict[int, tuple[int, Profile]] = OrderedDict()

    def get(self, user: int, revision: int) -> Profile | None:
        found = self._profiles.get(user)
        if found is None or found[0] < revision:
            return None
        self._profiles.move_to_end(user)
        return found[1]

    def put(self, user: int, revision: int, profile: Profile) -> None:
        if replaced := self._profiles.pop(user, None):
            self._room += _size_of(replaced[1])
        self._profiles[user] = revision, profile
        self._room -= _size_of(profile)
        while self._room < 0:
            self._room += _size_of(self._profiles.popitem(last=False)[1][1])


def _count(counts: Keys, key: int) -> int:
    return counts.item(key) if 0 <= key < len(counts) else 0


def _size_of(profile: Profile) -> int:
    return _OVERHEAD_BYTES + profile.side.factors.nbytes + 8 * profile.event_count
