"""What a list's items have to be."""

import operator
import re
from typing import NamedTuple, Self

from penchant.recommender.catalogue.entries import number_in

COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
CONDITION = re.compile(r"([^<>=!]+)(<=|>=|<|>|=)(.*)")


class Condition(NamedTuple):
    name: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Self:
        found = CONDITION.fullmatch(text)
        if not found or found[3].startswith(("=", "<", ">")):
            raise ValueError("should be an attribute, one of = < <= > >=, and a value, as in price<=20")
        condition = cls(found[1].strip(), found[2], found[3].strip())
        if condition.sign in COMPARISONS and number_in(condition.value) is None:
            raise ValueError(f"should have a number after {condition.sign}")
        return condition


class Filter(NamedTuple):
    """Every part has to hold. Of several `=` conditions on one attribute, one is enough."""

    any_category: tuple[str, ...] = ()
    all_categories: tuple[str, ...] = ()
    no_category: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @property
    def admits_blank(self) -> bool:
        """Whether an item passes of which nothing is known."""
        return not (self.any_category or self.all_categories or self.conditions)


NO_FILTER = Filter()
