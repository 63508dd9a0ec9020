"""Indexes over the catalogue's columns. Each is built, and catches up with edits, when a request needs it."""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.recommender.catalogue.entries import words_in
from penchant.recommender.steps import Steps

Text: TypeAlias = str | None
# A key, the text that was indexed for it, and the text that it has now.
TextChange: TypeAlias = tuple[int, Text, Text]
# Each key that is put in or taken out moves those behind it. For more than this many, one pass is quicker.
_FEW = 8
_KEYS_A_STEP = 1 << 15


class Index(ABC):
    """An edit only leaves a note here, at most one for each key."""

    ENTRIES_A_STEP = 64
    _covered: int

    def __init__(self) -> None:
        self._column = np.empty(0, object)
        self._edits_noted = 0
        self._clear()

    def follow(self, column: np.ndarray, keys: Keys, formers: np.ndarray) -> None:
        """Note that the column, which may have grown, had these values at these keys."""
        self._column = column
        self._note(column, keys, formers)

    @property
    def is_behind(self) -> bool:
        return self._covered < len(self._column) or bool(self._edited)

    def _note(self, column: np.ndarray, keys: Keys, formers: np.ndarray) -> None:
        if self._covered:
            is_edited = (keys < self._covered) & (column[keys] != formers)
            for key, former in zip(keys[is_edited].tolist(), formers[is_edited].tolist(), strict=True):
                if key not in self._formers:
                    self._formers[key] = former
                    self._edited.append(key)
                    self._edits_noted += 1

    def catch_up(self) -> Steps[None]:
        """Take in what has changed so far. Callers who do so at the same time share the work.

        Later edits are left, or a stream of them would never let go.
        """
        size, edits = len(self._column), self._edits_noted
        while True:
            try:
                if not self._step(size, edits):
                    return
            except BaseException:
                # After half a step, as with Ctrl-C, the index would lack entries for good.
                self._clear()
                raise
            yield

    def _step(self, size: int, edits: int) -> bool:
        """Take in a few entries, and return whether there were any."""
        waiting = len(self._edited) - (self._edits_noted - edits)
        if (count := min(waiting, self.ENTRIES_A_STEP)) > 0:
            keys = [self._edited.popleft() for _ in range(count)]
            self._replace([(key, self._formers.pop(key), self._column.item(key)) for key in keys])
            return True
        if (start := self._covered) < size:
            self._covered = min(start + self.ENTRIES_A_STEP, size)
            self._append(enumerate(self._column[start : self._covered].tolist(), start))
        return start < size

    def _clear(self) -> None:
        self._covered = 0
        self._edited: deque[int] = deque()
        self._formers: dict[int, Text] = {}

    @abstractmethod
    def _append(self, entries: Iterable[tuple[int, Text]]) -> None:
        """Take in keys that lie above all those before."""

    @abstractmethod
    def _replace(self, edits: Iterable[TextChange]) -> None: ...


class TokenIndex(Index):
    """For each token, the keys whose text has it, in rising order. Answers are as of the last `catch_up`."""

    def __init__(self, tokens_in: Callable[[Text], Iterable[str]]) -> None:
        super().__init__()
        self._tokens_in = tokens_in

    def _clear(self) -> None:
        super()._clear()
        self._postings: dict[str, array[int]] = {}

    def count(self, token: str) -> int:
        return len(self._postings.get(token, ()))

    def holders(self, token: str) -> Keys:
        found = self._postings.get(token)
        return NO_KEYS if found is None else np.frombuffer(found, np.int32).copy()

    def mark(self, mask: Mask, tokens: Iterable[str], value: bool = True) -> Steps[None]:
        """Set the mask wherever a key has one of the tokens."""
        for token in tokens:
            holders = self.holders(token)
            for start in range(0, len(holders), _KEYS_A_STEP):
                part = holders[start : start + _KEYS_A_STEP]
                mask[part if part[-1] < len(mask) else part[part < len(mask)]] = value
                yield

    def narrow(self, mask: Mask, tokens: Iterable[str]) -> Steps[None]:
        """Clear the mask wherever a key has none of the tokens."""
        has_one = np.zeros(len(mask), np.bool_)
        yield from self.mark(has_one, tokens)
        mask &= has_one
        yield

    def _append(self, entries: Iterable[tuple[int, Text]]) -> None:
        for key, text in entries:
            for token in set(self._tokens_in(text)):
                (self._postings.get(token) or self._add(token)).append(key)

    def _replace(self, edits: Iterable[TextChange]) -> None:
        flipped: defaultdict[str, list[int]] = defaultdict(list)
        for key, former, text in edits:
            for token in set(self._tokens_in(former)).symmetric_difference(self._tokens_in(text)):
                flipped[token].append(key)
        for token, keys in flipped.items():
            _flip(posting := self._postings.get(token) or self._add(token), keys)
            if not posting:
                self._drop(token)

    def _add(self, token: str) -> "array[int]":
        return self._postings.setdefault(token, array("i"))

    def _drop(self, token: str) -> None:
        del self._postings[token]


def _flip(posting: "array[int]", keys: Sequence[int]) -> None:
    """Remove the keys that are there, and insert the others."""
    if len(keys) > _FEW:
        span = slice(bisect_left(posting, min(keys)), bisect_right(posting, max(keys)))
        flipped = np.setxor1d(posting[span], np.array(keys, np.int32), assume_unique=True)
        posting[span] = array("i", flipped.tobytes())
        return
    for key in keys:
        at = bisect_left(posting, key)
        if at < len(posting) and posting[at] == key:
            del posting[at]
        else:
            posting.insert(at, key)


class WordIndex(TokenIndex):
    """The words of titles."""

    def __init__(self) -> None:
        super().__init__(words_in)

    def _clear(self) -> None:
        super()._clear()
        self._by_start: defaultdict[str, set[str]] = defaultdict(set)

    def search(self, text: str) -> Steps[Keys]:
        """Return the items whose titles have every word of the text. Its last word may be unfinished."""
        if not (given := words_in(text)):
            return NO_KEYS
        yield from self.catch_up()
        *words, unfinished = given
        found = np.zeros(self._covered, np.bool_)
        # One letter completes only to itself.
        alike = list(self._by_start.get(unfinished[:2], ()))
        for start in range(0, len(alike), 1_000):
            yield from self.mark(
                found, (one for one in alike[start : start + 1_000] if one.startswith(unfinished))
            )
            yield
        for word in set(words):
            yield from self.narrow(found, [word])
        return np.flatnonzero(found).astype(np.int32)

    def _add(self, token: str) -> "array[int]":
        self._by_start[token[:2]].add(token)
        return super()._add(token)

    def _drop(self, token: str) -> None:
        super()._drop(token)
        self._by_start[token[:2]].remove(token)
        if not self._by_start[token[:2]]:
            del self._by_start[token[:2]]
