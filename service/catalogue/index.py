"""Inverted indexes over the catalogue. Each is built when it is first needed."""

import asyncio
import math
from array import array
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, TypeVar

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from service.catalogue.entries import Entry, number_in, text_of, words_in

Token = TypeVar("Token", bound=Hashable)
# Indexing this many entries takes a few milliseconds.
_STEP = 1_000


class Index(Generic[Token]):
    """For each token, the keys of the entries that have it, in rising order."""

    def __init__(self, entries: list[Entry], tokens_of: Callable[[Entry], Iterable[Token]]) -> None:
        self._entries = entries
        self._tokens_of = tokens_of
        self._postings: dict[Token, array[int]] = {}
        self._covered = 0

    async def build(self) -> None:
        """Cover the entries in steps, between which other requests go on."""
        while len(self._entries) > self._covered + _STEP:
            self._cover(self._covered + _STEP)
            await asyncio.sleep(0)

    def holders(self, token: Token) -> Keys:
        self._cover(len(self._entries))
        found = self._postings.get(token)
        return NO_KEYS if found is None else np.array(found, np.int32)

    def replace(self, key: int, old: Entry, new: Entry) -> None:
        if key >= self._covered:
            return
        before, after = set(self._tokens_of(old)), set(self._tokens_of(new))
        for token in before - after:
            keys = self._postings[token]
            del keys[bisect_left(keys, key)]
            if not keys:
                del self._postings[token]
        self._add(key, new, after - before)

    def _cover(self, end: int) -> None:
        for key in range(self._covered, end):
            entry = self._entries[key]
            self._add(key, entry, set(self._tokens_of(entry)))
        self._covered = end

    def _add(self, key: int, entry: Entry, tokens: set[Token]) -> None:
        for token in tokens:
            if token in self._postings:
                insort(self._postings[token], key)
            else:
                self._postings[token] = array("i", [key])


class WordIndex(Index[str]):
    """The words of titles."""

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__(entries, lambda entry: words_in(entry.title))
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)

    def completions(self, start: str) -> list[str]:
        """Return the words that begin so. One letter completes only to itself."""
        self._cover(len(self._entries))
        return [word for word in self._by_start.get(start[:2], ()) if word.startswith(start)]

    def _add(self, key: int, entry: Entry, tokens: set[str]) -> None:
        for word in tokens:
            if word not in self._postings:
                self._by_start[word[:2]].add(word)
        super()._add(key, entry, tokens)


class AttributeIndex(Index[str | float]):
    """One attribute's values. A lone number goes in a column, where a range can be found."""

    def __init__(self, entries: list[Entry], name: str) -> None:
        super().__init__(entries, self._values)
        self._name = name
        self._numbers = array("d")

    def numbers(self) -> np.ndarray:
        """Return each entry's number, or NaN. Let go of it before the catalogue changes."""
        self._cover(len(self._entries))
        return np.frombuffer(self._numbers)

    def _values(self, entry: Entry) -> Iterator[str | float]:
        value = entry.attributes.get(self._name)
        for one in value if isinstance(value, list) else [value]:
            if isinstance(one, str | bool):
                yield text_of(one)
            if isinstance(value, list) and (number := number_in(one)) is not None:
                yield number

    def _add(self, key: int, entry: Entry, tokens: set[str | float]) -> None:
        super()._add(key, entry, tokens)
        number = number_in(entry.attributes.get(self._name))
        self._numbers[key : key + 1] = array("d", [math.nan if number is None else number])
