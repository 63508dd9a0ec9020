"""Every attribute's values in columns, at about ten bytes for each value that exists, whatever is asked."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from penchant.arrays import Mask
from penchant.recommender.catalogue.entries import EXACT_BELOW, attributes_in, number_in
from penchant.recommender.catalogue.filters import COMPARISONS, Condition
from penchant.recommender.catalogue.index import Index, Text, TextChange
from penchant.recommender.steps import Steps

# Columns are cut into pages of so many keys, which bounds a step of a search and what an edit has to move.
_PAGE = 1 << 14


class AttributeIndex(Index):
    ENTRIES_A_STEP = 8

    def _clear(self) -> None:
        super()._clear()
        self._pages: defaultdict[int, _Page] = defaultdict(_Page)

    def has(self, name: str) -> bool:
        return any(name in page for page in self._pages.values())

    def narrow(self, mask: Mask, conditions: Iterable[Condition]) -> Steps[None]:
        """Clear the mask where an item fails a condition. Of several `=` on one name, one is enough."""
        by_name: defaultdict[str, list[Condition]] = defaultdict(list)
        for condition in conditions:
            by_name[condition.name].append(condition)
        for start in range(0, len(mask), _PAGE):
            page, part = self._pages[start // _PAGE], mask[start : start + _PAGE]
            for name, asked in by_name.items():
                if not part.any():
                    break
                for passes in page.passing(name, asked):
                    part &= passes[: len(part)]
            yield

    def _append(self, entries: Iterable[tuple[int, Text]]) -> None:
        for key, text in entries:
            if text:
                page, offset = self._pages[key // _PAGE], key % _PAGE
                for name, value in attributes_in(text).items():
                    page.add(offset, name, value)

    def _replace(self, edits: Iterable[TextChange]) -> None:
        for key, former, text in edits:
            page, offset = self._pages[key // _PAGE], key % _PAGE
            old, new = attributes_in(former), attributes_in(text)
            for name, value in old.items():
                # Python holds True equal to 1, and a condition does not.
                if repr(value) == repr(new.get(name)):
                    new.pop(name, None)
                else:
                    page.remove(offset, name)
            for name, value in new.items():
                page.add(offset, name, value)


class _Column:
    """Values, each at the offset of its key in the page.

    They are listed beside their offsets, in order. Once they are many, each offset has a slot for one of
    its values, which takes no more memory and is quicker to compare.
    """

    __slots__ = ("_filled", "_offsets", "_slots", "_values")

    def __init__(self) -> None:
        self._offsets, self._values = array("H"), array("d")
        self._slots: array[float] | None = None
        self._filled = 0

    def __bool__(self) -> bool:
        return bool(self._filled or self._offsets)

    def add(self, offset: int, value: float) -> None:
        offsets = self._offsets
        if self._slots and math.isnan(self._slots[offset]):
            self._slots[offset] = value
            self._filled += 1
        elif offsets and offsets[-1] > offset:
            offsets.insert(at := bisect_right(offsets, offset), offset)
            self._values.insert(at, value)
        else:
            offsets.append(offset)
            self._values.append(value)
        if len(offsets) == _PAGE // 2 and not self._slots:
            self._make_slots()

    def remove(self, offset: int) -> None:
        span = slice(bisect_left(self._offsets, offset), bisect_right(self._offsets, offset))
        del self._offsets[span], self._values[span]
        if self._slots and not math.isnan(self._slots[offset]):
            self._slots[offset] = math.nan
            self._filled -= 1
            if self._filled + len(self._offsets) < _PAGE // 8:
                self._drop_slots()

    def mark(self, mask: Mask, wanted: Iterable[float]) -> None:
        """Set the mask where a key has one of these values."""
        for value in wanted:
            if self._slots:
                mask |= np.frombuffer(self._slots) == value
            if self._offsets:
                mask[
                    np.frombuffer(self._offsets, np.uint16).compress(np.frombuffer(self._values) == value)
                ] = True

    def spread(self) -> np.ndarray:
        """Return a value for each offset, or NaN. Let go of it before the column changes."""
        if self._slots:
            return np.frombuffer(self._slots)
        spread = np.full(_PAGE, math.nan)
        spread[np.frombuffer(self._offsets, np.uint16)] = np.frombuffer(self._values)
        return spread

    def _make_slots(self) -> None:
        offsets, values = np.array(self._offsets), np.array(self._values)
        is_first = np.diff(offsets, prepend=-1) > 0
        slots = np.full(_PAGE, math.nan)
        slots[offsets[is_first]] = values[is_first]
        self._slots, self._filled = array("d", slots.tobytes()), int(is_first.sum())
        self._offsets = array("H", offsets[~is_first].tobytes())
        self._values = array("d", values[~is_first].tobytes())

    def _drop_slots(self) -> None:
        slots, self._slots, self._filled = self.spread(), None, 0
        for offset in np.flatnonzero(~np.isnan(slots)).tolist():
            self.add(offset, slots.item(offset))


class _Page:
    def __init__(self) -> None:
        # By name. A lone number can lie in a range, and a term can only be equal to something.
        self._numbers: defaultdict[str, _Column] = defaultdict(_Column)
        self._terms: defaultdict[str, _Column] = defaultdict(_Column)

    def __contains__(self, name: str) -> bool:
        return name in self._numbers or name in self._terms

    def add(self, offset: int, name: str, value: object) -> None:
        if (number := number_in(value)) is not None:
            self._numbers[name].add(offset, number)
            if abs(number) < EXACT_BELOW:
                return
        for one in value if isinstance(value, list) else (value,):
            self._terms[name].add(offset, _term_of(one))

    def remove(self, offset: int, name: str) -> None:
        for columns in (self._numbers, self._terms):
            if column := columns.get(name):
                column.remove(offset)
                if not column:
                    del columns[name]

    def passing(self, name: str, conditions: Sequence[Condition]) -> Iterator[Mask]:
        """Yield masks that an item has to pass, for conditions on one attribute."""
        numbers, terms = self._numbers.get(name, _EMPTY), self._terms.get(name, _EMPTY)
        if choices := [_term_of(value) for _, sign, value in conditions if sign == "="]:
            is_chosen = np.zeros(_PAGE, np.bool_)
            numbers.mark(is_chosen, [one for one in choices if abs(one) < EXACT_BELOW])
            terms.mark(is_chosen, choices)
            yield is_chosen
        if len(choices) < len(conditions):
            spread = numbers.spread()
            for _, sign, value in conditions:
                if sign in COMPARISONS:
                    yield COMPARISONS[sign](spread, float(value))


_EMPTY = _Column()


def _term_of(value: object) -> float:
    """Return the number that a value is or spells, or else a hash of its text that lies beyond all those.

    Python keys the hash with a secret of the process. Among a million values, at most one look-up in
    10¹⁰ takes another for the one asked.
    """
    if (number := number_in(value)) is not None and abs(number) < EXACT_BELOW:
        return number
    return (hash(value if isinstance(value, str) else str(value).lower()) | 1) * EXACT_BELOW
