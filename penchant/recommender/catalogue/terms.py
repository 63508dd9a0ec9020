"""Keeps the items' terms, which are their categories and the words of their titles, in step with edits."""

import math
from collections.abc import Iterable

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask, extended
from penchant.model.terms import IS_NUMERAL, MOST_TERMS, NO_TERMS, Terms, add_items, remove_items
from penchant.recommender.catalogue.entries import categories_in, words_in
from penchant.recommender.catalogue.index import Index, Text, TextChange

_MOST_CATEGORIES = 6
# Postings that were only added to take less than four places an entry. Edits leave more behind.
_MOST_PLACES_AN_ENTRY = 5


class TermIndex(Index):
    """Its column is that of the titles. `terms` is as of the last `catch_up`."""

    ENTRIES_A_STEP = 48

    def __init__(self) -> None:
        self.terms = NO_TERMS
        super().__init__()
        self._categories = self._column

    def follow_visible(self, visible: Mask) -> None:
        self.terms = self.terms._replace(visible=visible)

    def follow_categories(self, column: np.ndarray, keys: Keys, formers: np.ndarray) -> None:
        self._categories = column
        self._note(column, keys, formers)

    def _clear(self) -> None:
        super()._clear()
        self.terms, self._used, self._described = NO_TERMS._replace(visible=self.terms.visible), 0, 0
        self._numbers: dict[str, int] = {}
        self._texts: list[str] = []
        self._free: list[int] = []
        self._added: list[int] = []

    def _replace(self, edits: Iterable[TextChange]) -> None:
        entries = [(key, title) for key, _, title in edits]
        keys = np.array([key for key, _ in entries if key < len(self.terms.of_items)], np.int32)
        self._described -= int(np.count_nonzero(self.terms.of_items[keys, 0]))
        for number in remove_items(self.terms, keys).tolist():
            del self._numbers[self._texts[number]]
            self._texts[number] = ""
            self._free.append(number)
        self._append(entries)

    def _append(self, entries: Iterable[tuple[int, Text]]) -> None:
        keys, rows, numbers = [], [], self._numbers
        for key, title in entries:
            if (categories := self._categories[key]) or title:
                # A lone letter or digit, as in "Vol. 2", says nothing of what an item is.
                found = [f" {name}" for name in categories_in(categories)[:_MOST_CATEGORIES]]
                found += [word for word in words_in(title) if len(word) > 1 or not word.isascii()]
                row = [
                    numbers[one] if one in numbers else self._add(one)
                    for one in [*dict.fromkeys(found)][:MOST_TERMS]
                ]
                keys.append(key)
                rows += [len(row), *row, *[0] * (MOST_TERMS - len(row))]
                self._described += bool(row)
        self.terms = self.terms._replace(log_size=math.log(max(self._described, 1)))
        if keys:
            self._store(np.array(keys, np.int32), np.array(rows, np.int32).reshape(len(keys), -1))

    def _add(self, text: str) -> int:
        number = self._numbers[text] = self._free.pop() if self._free else len(self._texts)
        self._texts[number : number + 1] = [text]
        self._added.append(number)
        return number

    def _store(self, keys: Keys, rows: Keys) -> None:
        terms, count = self.terms, len(self._texts)
        terms = terms._replace(
            of_items=extended(terms.of_items, max(int(keys.max()) + 1, len(terms.of_items)), 0),
            spans=extended(terms.spans, count, 0),
            log_counts=extended(terms.log_counts, count, 0),
        )
        terms.spans[self._added, IS_NUMERAL] = [self._texts[number].isdecimal() for number in self._added]
        self._added.clear()
        self.terms, self._used = _filled(terms, self._used, keys, rows)
        # Counting the entries takes a while, so it waits until the postings have grown.
        has_grown = self.terms.postings is not terms.postings
        if has_grown and self._used > _MOST_PLACES_AN_ENTRY * terms.of_items[:, 0].sum():
            self.terms, self._used = _packed(self.terms)


def _filled(terms: Terms, used: int, keys: Keys, rows: Keys) -> tuple[Terms, int]:
    """Do `add_items`, with larger postings where it needs them."""
    while True:
        done, used = add_items(terms, used, keys, rows)
        if done == len(keys):
            return terms, used
        keys, rows = keys[done:], rows[done:]
        terms = terms._replace(postings=np.pad(terms.postings, (0, len(terms.postings) // 4 + 1024)))


def _packed(terms: Terms) -> tuple[Terms, int]:
    """Lay the postings out anew. Searches on other threads keep the arrays that they have."""
    rows = terms.of_items
    spans, log_counts = np.zeros_like(terms.spans), np.zeros_like(terms.log_counts)
    spans[:, IS_NUMERAL] = terms.spans[:, IS_NUMERAL]
    empty = Terms(np.zeros_like(rows), spans, log_counts, NO_KEYS, terms.log_size, terms.visible)
    return _filled(empty, 0, np.arange(len(rows), dtype=np.int32), rows)
