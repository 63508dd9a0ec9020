"""Inverted indexes over the catalogue. Each is built when it is first needed."""

import asyncio
import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Generic, TypeVar

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from service.catalogue.entries import Entry, exact_number_in, number_in, words_in

Token = TypeVar("Token", bound=Hashable)
# Indexing this many entries takes a few milliseconds.
_STEP = 1_000
# Each key that is put in or taken out moves those behind it. For more than this many, one pass is quicker.
_FEW = 32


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

    def follow(self, former: Mapping[int, Entry]) -> None:
        """Catch up with the entries that have replaced these."""
        flipped: defaultdict[Token, list[int]] = defaultdict(list)
        for key, entry in former.items():
            if key < self._covered:
                for token in set(self._tokens_of(entry)) ^ self._take_in(key):
                    flipped[token].append(key)
        for token, keys in flipped.items():
            _flip(self._posting(token), keys)
            if not self._postings[token]:
                del self._postings[token]

    def _cover(self, end: int) -> None:
        for key in range(self._covered, end):
            for token in self._take_in(key):
                (self._postings.get(token) or self._posting(token)).append(key)
        self._covered = end

    def _take_in(self, key: int) -> set[Token]:
        return set(self._tokens_of(self._entries[key]))

    def _posting(self, token: Token) -> "array[int]":
        return self._postings.setdefault(token, array("i"))


def _flip(posting: "array[int]", keys: list[int]) -> None:
    """Remove the keys that are there, and insert the others."""
    if len(keys) > _FEW:
        posting[:] = array("i", np.setxor1d(posting, np.array(keys, np.int32), assume_unique=True).tobytes())
        return
    for key in keys:
        place = bisect_left(posting, key)
        if place < len(posting) and posting[place] == key:
            del posting[place]
        else:
            posting.insert(place, key)


class WordIndex(Index[str]):
    """The words of titles."""

    def __init__(self, entries: list[Entry]) -> None:
        super().__init__(entries, lambda entry: words_in(entry.title))
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)

    def completions(self, start: str) -> list[str]:
        """Return the words that begin so. One letter completes only to itself."""
        self._cover(len(self._entries))
        return [word for word in self._by_start.get(start[:2], ()) if word.startswith(start)]

    def _posting(self, token: str) -> "array[int]":
        self._by_start[token[:2]].add(token)
        return super()._posting(token)


class AttributeIndex(Index[str | float]):
    """One attribute's values. A lone number goes in a column, where a range can be found."""

    def __init__(self, entries: list[Entry], name: str) -> None:
        super().__init__(entries, lambda entry: _tokens_in(entry.attributes.get(name)))
        self._name = name
        self._numbers = array("d")

    def numbers(self) -> np.ndarray:
        """Return each entry's number, or NaN. Let go of it before the catalogue changes."""
        self._cover(len(self._entries))
        return np.frombuffer(self._numbers)

    def _take_in(self, key: int) -> set[str | float]:
        value = self._entries[key].attributes.get(self._name)
        number = number_in(value)
        if key == len(self._numbers):
            self._numbers.append(0)
        self._numbers[key] = math.nan if number is None else number
        return set(_tokens_in(value))


def _tokens_in(value: object) -> Iterator[str | float]:
    for one in value if isinstance(value, list) else [value]:
        number = exact_number_in(one)
        if isinstance(one, str):
            yield one
        elif number is None and one is not None:
            yield str(one).lower()
        if number is not None and isinstance(value, list):
            yield number
