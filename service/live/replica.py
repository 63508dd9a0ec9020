"""What a process holds of one history of the database."""

import gc
from dataclasses import replace
from typing import Self

import numpy as np

from penchant.store.database import Store
from penchant.store.directory import Directory
from penchant.store.feed import Changes, poll
from service.catalogue.catalogue import Catalogue, extended
from service.live.edition import Edition
from service.live.new_items import Evidence


class Replica:
    """`apply` and `serve` do no I/O: what they need is read beforehand, perhaps on another thread."""

    def __init__(self, everything: Changes) -> None:
        self.users = Directory()
        self.catalogue = Catalogue()
        self.edition: Edition | None = None
        self._touched_at = np.empty(0, np.int64)
        self.apply(everything, None)

    @classmethod
    def read(cls, store: Store) -> Self:
        # At the default of 700, the feed's short-lived rows set off one collection after another.
        gc.set_threshold(100_000)
        everything = poll(store, None)
        assert everything
        return cls(everything)

    def apply(self, changes: Changes, evidence: Evidence | None) -> None:
        self.state = changes.state
        self.users.apply(changes.users)
        for page in changes.items:
            self.catalogue.update(self.state.item_count, page)
        self._touched_at = extended(self._touched_at, self.state.item_count, 0)
        self._touched_at[changes.touched_items] = self.state.revision
        if self.state.active_version is None:
            self.edition = None
        if self.edition and evidence:
            self.serve(self.edition, evidence)

    def evidence_for(self, edition: Edition, store: Store) -> Evidence:
        """Read what a new edition needs to know of the items that are newer than it is."""
        touched = np.flatnonzero(self._touched_at > edition.revision).astype(np.int32)
        return edition.new_items.gather(store, touched)

    def serve(self, edition: Edition, evidence: Evidence) -> None:
        edition.new_items.update(self.catalogue, evidence)
        if edition.model.scale != self.state.scale:
            edition.model = replace(edition.model, scale=self.state.scale)
        self.edition = edition
