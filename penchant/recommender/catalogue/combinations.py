"""The lists of categories that items have, each held once under a number."""

from array import array
from collections.abc import Sequence

import numpy as np

from penchant.arrays import Keys
from penchant.recommender.catalogue.entries import categories_in


class Combinations:
    """The empty list has the number 0."""

    def __init__(self) -> None:
        self.lists: list[tuple[str, ...]] = [()]
        self._lists, self._categories = _Numbering(), _Numbering()
        self._lists.add(None)
        self._member_lists, self._member_categories = array("i"), array("i")

    def numbers_of(self, texts: Sequence[str | None]) -> Keys:
        """Take lists as JSON."""
        of_list, of_category = self._lists.numbers, self._categories.numbers
        for text in dict.fromkeys(texts):
            if text not in of_list:
                number, names = self._lists.add(text), tuple(categories_in(text))
                self.lists[number : number + 1] = [names]
                for name in names:
                    self._member_lists.append(number)
                    self._member_categories.append(
                        of_category[name] if name in of_category else self._categories.add(name)
                    )
        return np.fromiter(map(of_list.__getitem__, texts), np.int32, len(texts))

    def memberships(self) -> tuple[Keys, Keys]:
        """Return, for each category of each list, the list's number and the category's."""
        return np.array(self._member_lists, np.int32), np.array(self._member_categories, np.int32)

    def keep_only(self, used: Keys) -> None:
        """Free the other numbers for new lists."""
        if freed := self._lists.keep_only(np.append(used, 0)):
            for number in freed:
                self.lists[number] = ()
            lists, categories = self.memberships()
            stays = ~np.isin(lists, freed)
            self._member_lists = array("i", lists[stays].tobytes())
            self._member_categories = array("i", categories[stays].tobytes())
            self._categories.keep_only(categories[stays])


class _Numbering:
    """Small numbers for texts. A number that has been freed is used again."""

    def __init__(self) -> None:
        self.numbers: dict[str | None, int] = {}
        self._texts: list[str | None] = []
        self._free = array("i")

    def add(self, text: str | None) -> int:
        number = self.numbers[text] = self._free.pop() if self._free else len(self._texts)
        self._texts[number : number + 1] = [text]
        return number

    def keep_only(self, used: Keys) -> list[int]:
        """Free the other numbers, and return them."""
        is_idle = np.ones(len(self._texts), np.bool_)
        is_idle[used] = is_idle[np.array(self._free, np.int32)] = False
        freed: list[int] = np.flatnonzero(is_idle).tolist()
        for number in freed:
            del self.numbers[self._texts[number]]
            self._texts[number] = None
        self._free.extend(freed)
        return freed
