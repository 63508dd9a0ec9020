"""The words and categories of items as numbers, and how alike they make items.

    likeness(a, b) = √(a's terms / b's terms) × Σ rarity² over their shared terms / Σ rarity² over a's terms
    rarity         = 1 + log(described items / items with the term)

That is the cosine of TF-IDF vectors if b's terms are as rare as a's on average. Unlike the cosine it needs no
length of b's vector, which every edit to the catalogue would change.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_FLOATS, NO_KEYS, Floats, Keys, Mask
from penchant.model.kernels.vectors import inlined, kernel, peek

# An item's row has its number of terms, at most this many terms, and its place among each one's items.
MOST_TERMS = 15
_PLACES = 1 + MOST_TERMS
_START, _COUNT, _ROOM, IS_NUMERAL = range(4)


class Terms(NamedTuple):
    """A reader on another thread may see an edit halfway, so it checks each number that it follows."""

    of_items: Keys  # a row for each key. It may be shorter than the catalogue.
    # (terms, 4): where a term's items start in `postings`, how many they are, how many fit, and whether it is
    # a numeral. A year or a size may add to a likeness, but nobody would see one in that alone.
    spans: Keys
    log_counts: Floats  # by term
    postings: Keys
    log_size: float  # of the number of described items
    visible: Mask = np.empty(0, np.bool_)  # by key, or empty if all are


NO_TERMS = Terms(np.zeros((0, 2 * _PLACES), np.int32), np.zeros((0, 4), np.int32), NO_FLOATS, NO_KEYS, 0.0)


@inlined
def term_count(terms: Terms, item: int) -> int:
    return peek(terms.of_items, item * 2 * _PLACES) if 0 <= item < len(terms.of_items) else 0


@inlined
def term_of(terms: Terms, item: int, n: int) -> int:
    return min(peek(terms.of_items, item * 2 * _PLACES + 1 + n), len(terms.spans) - 1)


@inlined
def is_hidden(terms: Terms, item: int) -> bool:
    return item < len(terms.visible) and not terms.visible[item]


@inlined
def holders(terms: Terms, term: int) -> tuple[int, int]:
    """Return the range of a term's items in the postings."""
    start = terms.spans[term, _START]
    return start, min(start + terms.spans[term, _COUNT], len(terms.postings))


@inlined
def mass(terms: Terms, term: int) -> float:
    """Return rarity²."""
    rarity = np.float32(1 + terms.log_size) - peek(terms.log_counts, term)
    return rarity * rarity  # type: ignore[no-any-return]


@inlined
def source_scale(terms: Terms, item: int) -> float:
    """Return the part of the likeness that depends on the first item alone."""
    count, total = term_count(terms, item), np.float32(1e-6)
    for n in range(count):
        total += mass(terms, term_of(terms, item, n))
    return np.sqrt(np.float32(count)) / total  # type: ignore[no-any-return]


@inlined
def target_scale(terms: Terms, item: int) -> float:
    return 1 / np.sqrt(np.float32(max(term_count(terms, item), 1)))  # type: ignore[no-any-return]


@inlined
def likeness_in_words(terms: Terms, source: int, target: int) -> float:
    """Return the likeness without the part of numerals."""
    shared = 0.0
    for n in range(term_count(terms, source)):
        term = term_of(terms, source, n)
        for m in range(0 if terms.spans[term, IS_NUMERAL] else term_count(terms, target)):
            if term == term_of(terms, target, m):
                shared += mass(terms, term)
    return shared * source_scale(terms, source) * target_scale(terms, target) if shared else 0.0


@kernel
def remove_items(terms: Terms, items: Keys) -> Keys:
    """Take away the items' terms, and return the terms that no item has any more."""
    spans, postings = terms.spans, terms.postings
    unused, count = np.empty(len(items) * MOST_TERMS, np.int32), 0
    for item in items:
        for n in range(term_count(terms, item)):
            term = term_of(terms, item, n)
            start, end = holders(terms, term)
            place, moved = terms.of_items[item, _PLACES + n], postings[end - 1]
            postings[start + place], spans[term, _COUNT] = moved, end - 1 - start
            for m in range(term_count(terms, moved)):
                if term_of(terms, moved, m) == term:
                    terms.of_items[moved, _PLACES + m] = place
            terms.log_counts[term] = math.log(max(end - 1 - start, 1))
            unused[count] = term
            count += end - 1 == start
        terms.of_items[item, 0] = 0
    return unused[:count]


@kernel
def add_items(terms: Terms, used: int, items: Keys, rows: Keys) -> tuple[int, int]:
    """Give rows of terms to items that have none, until `postings` is full. `used` is how full it is.

    Return how many items were done, and the new `used`. A term's items move to twice the room as they grow.
    """
    spans, postings = terms.spans, terms.postings
    for done in range(len(items)):
        for n in range(rows[done, 0]):
            term = rows[done, 1 + n]
            start, count, room = spans[term, _START], spans[term, _COUNT], spans[term, _ROOM]
            if count == room:
                if used + max(2 * room, 1) > len(postings):
                    return done, used
                for at in range(count):
                    postings[used + at] = postings[start + at]
                spans[term, _START], spans[term, _ROOM] = used, max(2 * room, 1)
                used += spans[term, _ROOM]
        for n in range(rows[done, 0]):
            term = terms.of_items[items[done], 1 + n] = rows[done, 1 + n]
            postings[spans[term, _START] + spans[term, _COUNT]] = items[done]
            terms.of_items[items[done], _PLACES + n] = spans[term, _COUNT]
            spans[term, _COUNT] += 1
            terms.log_counts[term] = math.log(spans[term, _COUNT])
        terms.of_items[items[done], 0] = rows[done, 0]
    return len(items), used
