"""A Recommender that mirrors one timeline of the database."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self, TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, extended
from penchant.items import ItemColumns
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.loaded_model import LoadedModel, News
from penchant.recommender.public import Audiences, PublicCatalogue, PublicModel
from penchant.recommender.recommender import Recommender
from penchant.recommender.users import UserChanges, UserDirectory
from penchant.store.audiences import audiences
from penchant.store.commit_log import continues
from penchant.store.database import Store
from penchant.store.feed import Changes, everything
from penchant.store.ratings import ratings_of_items
from penchant.store.recent import latest_events
from penchant.store.state import State, read_state

# Taking in this many items holds the event loop for a few hundredths of a second.
_ITEMS_A_PART = 20_000
# For the whole model, and for the public's.
BothNews: TypeAlias = tuple[News, News]
_NO_USERS = UserChanges.of([], [], 0)


def still_continues(store: Store, earlier: State) -> bool:
    """Whether the database has the timeline that led to that state. In another, keys mean something else."""
    with store.read() as connection:
        return continues(connection, read_state(connection), earlier)


class Replica:
    """`apply` and `serve` do no I/O: what they need is read beforehand, perhaps on another thread."""

    def __init__(self, store: Store, changes: Changes) -> None:
        self._users, self._catalogue, self._public = UserDirectory(), Catalogue(), PublicCatalogue()
        self._models: tuple[LoadedModel, PublicModel] | None = None
        self._touched_at = np.empty(0, np.int64)
        self._raters, self._people = np.empty(0, np.uint8), np.empty(0, np.uint8)
        self.apply(changes, *self.prepare_to_apply(store, changes))

    @classmethod
    def read(cls, store: Store) -> Self:
        return cls(store, everything(store))

    def parts_of(self, changes: Changes) -> Iterator[Changes]:
        """Cut a large import of items into changes between which requests go on.

        Only the last moves the revision, so after a failure the next poll brings them all again.
        """
        state, pages = self.state._replace(item_count=changes.state.item_count), list[ItemColumns]()
        for page in changes.items:
            if sum(len(one.keys) for one in pages) >= _ITEMS_A_PART:
                yield Changes(state, False, _NO_USERS, pages, NO_KEYS)
                pages = []
            pages.append(page)
        yield replace(changes, items=pages)

    def prepare_to_apply(self, store: Store, changes: Changes) -> tuple[Audiences, BothNews | None]:
        touched = audiences(store, changes.touched_items)
        return touched, self._models and _news(store, self._models[0], touched)

    def apply(self, changes: Changes, touched: Audiences, news: BothNews | None) -> None:
        self.state = changes.state
        self._users.apply(changes.users)
        for page in changes.items:
            self._catalogue.update(self.state.item_count, page)
        crossed = self._public.update(self._catalogue, changes.items, touched)
        self._touched_at = extended(self._touched_at, self.state.item_count, 0)
        self._raters = extended(self._raters, self.state.item_count, 0)
        self._people = extended(self._people, self.state.item_count, 0)
        self._touched_at[touched.items] = self.state.revision
        self._raters[touched.items], self._people[touched.items] = touched.raters, touched.people
        if self.state.active_version is None:
            self._models = None
        if self._models and news:
            self._follow(*self._models, news, crossed)
        self._publish()

    def prepare_to_serve(self, store: Store, loaded: LoadedModel) -> tuple[PublicModel, BothNews]:
        """Read what a model needs to know of the items that changed after its training."""
        touched = np.flatnonzero(self._touched_at > loaded.revision).astype(np.int32)
        return PublicModel(loaded), _news(
            store, loaded, Audiences(touched, self._raters[touched], self._people[touched])
        )

    def serve(self, loaded: LoadedModel, public: PublicModel, news: BothNews) -> None:
        self._follow(loaded, public, news, np.arange(len(self._catalogue), dtype=np.int32))
        self._models = loaded, public
        self._publish()

    def _follow(self, loaded: LoadedModel, public: PublicModel, news: BothNews, crossed: Keys) -> None:
        if len(crossed):
            public.mute(self._public, crossed)
        for one, own in zip((loaded, public), news, strict=True):
            one.follow(self._catalogue, self.state.scale, own)

    def _publish(self) -> None:
        """A caller that holds an earlier Recommender keeps its model, and sees later users and items."""
        loaded, public = self._models or (None, None)
        self.recommender = Recommender(self._users, self._catalogue, self.state.scale, loaded)
        self.public_recommender = Recommender(
            self._users, self._catalogue, self.state.scale, public, self._public
        )


def _news(store: Store, loaded: LoadedModel, touched: Audiences) -> BothNews:
    evidence = loaded.new_items.gather(partial(ratings_of_items, store), touched.items, touched.raters)
    events_of = partial(latest_events, store, loaded.revision)
    whole, public = loaded.popularity.gather(
        events_of, touched.items[touched.people > 0], [None, touched.may_show]
    )
    # An item whose last event was deleted has none to read, and still has to lose its counts.
    return News(evidence, whole._replace(items=touched.items)), News(
        evidence, public._replace(items=touched.items)
    )
