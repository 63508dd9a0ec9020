"""Inverted indexes over the catalogue. Each is built when it is first needed."""

import asyncio
import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from penchant.arrays import NO_KEYS, Keys
from service.catalogue.entries import attributes_in, exact_number_in, number_in, words_in

Token = TypeVar("Token", bound=Hashable)
# Returns a column of the catalogue, which is another array once it has grown.
Column: TypeAlias = Callable[[], np.ndarray]
# Indexing this many entries takes a few milliseconds.
_STEP = 1_000
# Each key that is put in or taken out moves those behind it. For more than this many, one pass is quicker.
_FEW = 32


class Index(Generic[Token]):
    """For each token, the keys whose value in a column has it, in rising order."""

    def __init__(self, column: Column, tokens_of: Callable[[Any], Iterable[Token]]) -> None:
        self._column = column
        self._tokens_of = tokens_of
        self._postings: dict[Token, array[int]] = {}
        self._covered = 0

    async def build(self) -> None:
        """Cover the entries in steps, between which other requests go on."""
        while len(self._column()) > self._covered + _STEP:
            self._cover(self._covered + _STEP)
            await asyncio.sleep(0)

    def holders(self, token: Token) -> Keys:
        self._cover(len(self._column()))
        found = self._postings.get(token)
        return NO_KEYS if found is None else np.frombuffer(found, np.int32).copy()

    def values_of(self, keys: Keys) -> dict[int, Any]:
        """Return what `follow` needs once the column has changed at these keys."""
        covered = keys[keys < self._covered]
        return dict(zip(covered.tolist(), self._column()[covered].tolist(), strict=True))

    def follow(self, former: Mapping[int, Any]) -> None:
        """Catch up with the values that have replaced these."""
        flipped: defaultdict[Token, list[int]] = defaultdict(list)
        for key, value in former.items():
            if (new := self._column().item(key)) != value:
                for token in set(self._tokens_of(value)) ^ self._take_in(key, new):
                    flipped[token].append(key)
        for token, keys in flipped.items():
            _flip(self._posting(token), keys)
            if not self._postings[token]:
                del self._postings[token]

    def _cover(self, end: int) -> None:
        for key, value in enumerate(self._column()[self._covered : end].tolist(), self._covered):
            for token in self._take_in(key, value):
                (self._postings.get(token) or self._posting(token)).append(key)
        self._covered = end

    def _take_in(self, key: int, value: Any) -> set[Token]:
        return set(self._tokens_of(value))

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

    def __init__(self, titles: Column) -> None:
        super().__init__(titles, words_in)
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)

    def completions(self, start: str) -> list[str]:
        """Return the words that begin so. One letter completes only to itself."""
        self._cover(len(self._column()))
        return [word for word in self._by_start.get(start[:2], ()) if word.startswith(start)]

    def _posting(self, token: str) -> "array[int]":
        self._by_start[token[:2]].add(token)
        return super()._posting(token)


class AttributeIndex(Index[str | float]):
    """One attribute's values. A lone number goes in a column, where a range can be found."""

    def __init__(self, attributes: Column, name: str) -> None:
        super().__init__(attributes, lambda text: _tokens_in(attributes_in(text).get(name)))
        self._name = name
        self._numbers = array("d")

    def numbers(self) -> np.ndarray:
        """Return each entry's number, or NaN. Let go of it before the catalogue changes."""
        self._cover(len(self._column()))
        return np.frombuffer(self._numbers)

    def _take_in(self, key: int, value: Any) -> set[str | float]:
        value = attributes_in(value).get(self._name)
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
