"""What a process holds of one history of the database."""

import gc
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from penchant.recommender.catalogue.catalogue import Catalogue, extended
from penchant.recommender.loaded_model import LoadedModel
from penchant.recommender.new_items import Evidence
from penchant.recommender.public import PublicCatalogue, PublicModel
from penchant.recommender.users import UserChanges, UserDirectory
from penchant.service.live.trends import Trends
from penchant.store.audiences import Audiences, audiences
from penchant.store.catalogue import ItemColumns
from penchant.store.commit_log import continues
from penchant.store.database import Store
from penchant.store.feed import Changes, poll
from penchant.store.state import State, read_state

# Taking in this many items holds the event loop for a few hundredths of a second.
_ITEMS_A_PART = 20_000
_NO_USERS = UserChanges(NO_KEYS, np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.bool_))


def still_continues(store: Store, earlier: State) -> bool:
    """Whether the database has the history that led to that state. In another, keys mean something else."""
    with store.read() as connection:
        return continues(connection, read_state(connection), earlier)


class Replica:
    """`apply` and `serve` do no I/O: what they need is read beforehand, perhaps on another thread."""

    def __init__(self, store: Store, everything: Changes) -> None:
        self.users = UserDirectory()
        self.catalogue, self.public_catalogue = Catalogue(), PublicCatalogue()
        self.edition: LoadedModel | None = None
        self.public_edition: PublicModel | None = None
        self.trends = Trends()
        self._touched_at = np.empty(0, np.int64)
        self._raters = np.empty(0, np.uint8)
        self.apply(everything, *self.prepare_to_apply(store, everything))

    @classmethod
    def read(cls, store: Store) -> Self:
        # At the default of 700, the feed's short-lived rows set off one collection after another.
        gc.set_threshold(100_000)
        everything = poll(store, None)
        assert everything
        return cls(store, everything)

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

    def prepare_to_apply(self, store: Store, changes: Changes) -> tuple[Audiences, Evidence | None]:
        touched = audiences(store, changes.touched_items)
        edition = self.edition
        return touched, edition.new_items.gather(store, touched.items, touched.raters) if edition else None

    def apply(self, changes: Changes, touched: Audiences, evidence: Evidence | None) -> None:
        self.state = changes.state
        self.users.apply(changes.users)
        for page in changes.items:
            self.catalogue.update(self.state.item_count, page)
        crossed = self.public_catalogue.update(self.catalogue, changes.items, touched)
        self._touched_at = extended(self._touched_at, self.state.item_count, 0)
        self._raters = extended(self._raters, self.state.item_count, 0)
        self._touched_at[touched.items], self._raters[touched.items] = self.state.revision, touched.raters
        if self.state.active_version is None:
            self.edition = self.public_edition = None
        if self.edition and self.public_edition and evidence:
            self._follow(self.edition, self.public_edition, evidence, crossed)

    def prepare_to_serve(self, store: Store, edition: LoadedModel) -> tuple[PublicModel, Evidence]:
        """Read what a new edition needs to know of the items that are newer than it is."""
        touched = np.flatnonzero(self._touched_at > edition.revision).astype(np.int32)
        return PublicModel(edition), edition.new_items.gather(store, touched, self._raters[touched])

    def serve(self, edition: LoadedModel, public: PublicModel, evidence: Evidence) -> None:
        self._follow(edition, public, evidence, np.arange(len(self.catalogue), dtype=np.int32))
        self.edition, self.public_edition = edition, public

    def _follow(self, edition: LoadedModel, public: PublicModel, evidence: Evidence, crossed: Keys) -> None:
        if len(crossed):
            public.mute(self.public_catalogue, crossed)
        for one in (edition, public):
            one.follow(self.catalogue, self.state.scale, evidence)
