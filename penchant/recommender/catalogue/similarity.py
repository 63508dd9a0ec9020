"""Finding items that are described like another item."""

import math

import numpy as np

from penchant.arrays import NO_KEYS, Keys, Mask
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.recommender.catalogue.entries import words_in
from penchant.recommender.catalogue.index import TokenIndex

# An item's rarest terms give about this many candidates, and its commoner ones only add to their scores.
_CANDIDATES = 1_000
_TERMS = 16


class ContentSimilarity:
    """The share of one item's title words and categories that another has, rare ones counting most."""

    def __init__(
        self, catalogue: Catalogue, item: int, size: int | None = None, ties: Keys = NO_KEYS
    ) -> None:
        """Rarity is among `size` items, by default all. Of a term's many holders, the lowest `ties` count."""
        terms: list[tuple[TokenIndex, str]] = [
            *((catalogue.by_word, word) for word in dict.fromkeys(words_in(catalogue.titles[item]))),
            *((catalogue.by_category, category) for category in catalogue.categories(item)),
        ]
        shared = [(index, term) for index, term in terms if index.count(term) > 1]
        shared.sort(key=lambda pair: pair[0].count(pair[1]))
        self._terms = [index.holders(term) for index, term in shared[:_TERMS]]
        self._weights = [math.log(1 + (size or len(catalogue)) / len(holders)) for holders in self._terms]
        self._ties = ties
        # The most that `within` costs, in predictions.
        self.steps = sum(map(len, self._terms)) // 10

    def within(self, allowed: Mask) -> tuple[Keys, np.ndarray]:
        gathered, room = [NO_KEYS], _CANDIDATES
        for holders in self._terms:
            if room > 0:
                passing = holders[allowed[holders]]
                if len(self._ties) and len(passing) > _CANDIDATES:
                    labels = (self._ties[passing].astype(np.int64) << 32) | passing
                    passing = np.partition(labels, _CANDIDATES)[:_CANDIDATES].astype(np.int32)
                gathered.append(passing[:_CANDIDATES])
                room -= len(gathered[-1])
        candidates = np.unique(np.concatenate(gathered), return_index=True)[0]
        scores = np.zeros(len(candidates))
        for holders, weight in zip(self._terms, self._weights, strict=True):
            scores += (holders.take(holders.searchsorted(candidates), mode="clip") == candidates) * weight
        return candidates, scores / (sum(self._weights) or 1)
