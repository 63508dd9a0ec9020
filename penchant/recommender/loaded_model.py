"""One version of the model, with what has been worked out on top of it since its training."""

from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
from cachetools import LRUCache

from penchant.arrays import Keys, Mask
from penchant.model.ensemble import Ceilings
from penchant.model.kernels.dispatch import with_first_types
from penchant.model.model import Model, Profile
from penchant.model.popularity import NO_ACTIVITY, Activity, LivePopularity
from penchant.model.scoring import Scorer
from penchant.model.search import best_items
from penchant.model.terms import Terms
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.new_items import NO_EVIDENCE, Evidence, NewItems
from penchant.scale import Scale

# A folded-in profile, or the key under which the model has a user as they are now. -1 is an unknown user.
Person: TypeAlias = Profile | int

_CACHE_BYTES = 32 << 20
# What Python's objects add to the arrays of one profile.
_OVERHEAD_BYTES = 1_500


class News(NamedTuple):
    """What the events since the training say of some items."""

    evidence: Evidence = NO_EVIDENCE
    activity: Activity = NO_ACTIVITY


class LoadedModel:
    def __init__(
        self, model: Model, version: int = 0, revision: int = 0, whole: "LoadedModel | None" = None
    ) -> None:
        """`whole` is the same version, where this is a view of it."""
        self.model = model
        self.version = version
        # The model has seen every change up to this one.
        self.revision = revision
        self.default_user = model.profile(-1)
        ceilings = whole.new_items.ceilings if whole else Ceilings(model.item_shifts(), model.item_counts)
        self.new_items: NewItems = NewItems(model, ceilings)
        self.popularity = LivePopularity(model.graph, model.histories, model.trends)
        self.interaction_counts: Keys = whole.interaction_counts if whole else model.interaction_counts()
        self.search = with_first_types(best_items)
        # By user: a revision of theirs, and a profile that is at least as new.
        self._folded_in: LRUCache[int, tuple[int, Profile]] = LRUCache(_CACHE_BYTES, _cached_bytes)

    def follow(self, catalogue: Catalogue, scale: Scale, news: News) -> None:
        self.new_items.update(catalogue, news.evidence)
        self.popularity.update(len(catalogue), news.activity)
        if self.model.scale != scale:
            self.model = replace(self.model, scale=scale)

    def scorer(self, terms: Terms) -> Scorer:
        model = self.model
        return Scorer(
            model.ensemble, model.graph, model.ranker, self.new_items.shifts, self.popularity.now, terms
        )

    def remember(self, user: int, revision: int, profile: Profile) -> None:
        self._folded_in[user] = revision, profile

    def recall(self, user: int, revision: int) -> Profile | None:
        """Return the user's folded-in profile, if one is at hand that is as new as the revision."""
        found = self._folded_in.get(user)
        return found[1] if found and found[0] >= revision else None

    def profile(self, person: Person) -> Profile:
        return person if isinstance(person, Profile) else self.model.profile(person)

    def knows_user(self, person: Person) -> bool:
        return (
            person.has_factors if isinstance(person, Profile) else _count(self.model.user_counts, person) > 0
        )

    def knows_users(self, users: Keys) -> Mask:
        return _counts(self.model.user_counts, users) > 0

    def rating_count(self, item: int) -> int:
        """Return how many ratings the item's predictions rest on."""
        return _count(self.model.item_counts, item) or _count(self.new_items.counts, item)

    def rating_counts(self, items: Keys) -> Keys:
        return _counts(self.model.item_counts, items) + _counts(self.new_items.counts, items)

    def most_rated(self, items: Keys, size: int) -> Keys:
        """Return the `size` most rated of the items, in order."""
        ranks = items - (self.rating_counts(items).astype(np.int64) << 32)
        return np.sort(np.partition(ranks, size)[:size] if size < len(ranks) else ranks).astype(np.int32)


def _count(counts: Keys, key: int) -> int:
    return counts.item(key) if 0 <= key < len(counts) else 0


def _counts(counts: Keys, keys: Keys) -> Keys:
    return counts.take(keys, mode="clip") * ((keys >= 0) & (keys < len(counts)))


def _cached_bytes(entry: tuple[int, Profile]) -> int:
    """The cache refuses an entry that is larger than itself, so such a one counts as filling it."""
    profile = entry[1]
    return min(_OVERHEAD_BYTES + profile.table.factors.nbytes + 16 * profile.event_count, _CACHE_BYTES)
