"""What the reading routes take."""

from functools import cached_property
from typing import Annotated, Any, Self, TypeAlias

from pydantic import ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator

from penchant.model.query import RankBy
from penchant.recommender.catalogue.filters import CONDITION, Condition, Filter
from penchant.recommender.lists import ListOptions
from penchant.service import limits
from penchant.service.schemas.fields import Id, RatingValue, RequestModel, Time


def _condition(value: object) -> Condition:
    if not isinstance(value, str) or len(value) > limits.CONDITION_CHARACTERS:
        raise ValueError(f"should be text of at most {limits.CONDITION_CHARACTERS} characters")
    return Condition.parse(value)


Where: TypeAlias = Annotated[
    Condition,
    PlainValidator(_condition),
    WithJsonSchema(
        {"type": "string", "pattern": f"^{CONDITION.pattern}$", "maxLength": limits.CONDITION_CHARACTERS}
    ),
]


def _terms(description: str, limit: int = limits.FILTER_TERMS) -> Any:
    return Field((), max_length=limit, fail_fast=True, description=description)


class Timed(RequestModel):
    at: Time | None = Field(
        None,
        description="The time of the question, by default now. It says how long the person has been away.",
    )


class ListRequest(Timed):
    k: int = Field(10, ge=1, le=limits.LIST_LENGTH, description="How many items.")
    offset: int = Field(0, ge=0, le=limits.OFFSET, description="How many to skip.")
    category: tuple[Id, ...] = _terms("Items in any of these categories.")
    require_category: tuple[Id, ...] = _terms("Items in all of these categories.")
    exclude_category: tuple[Id, ...] = _terms("Items in none of these categories.")
    exclude: tuple[Id, ...] = _terms("Items to leave out.", limits.EXCLUDED_ITEMS)
    where: tuple[Where, ...] = _terms(
        "Conditions on attributes, such as `market=de` or `price<=20`. "
        "All have to hold, but of several `=` on one attribute, one is enough."
    )
    one_per_group: bool = Field(False, description="Only the best item of each group.")
    diversity: float = Field(0, ge=0, le=1, description="How far to favour items unlike those above them.")

    @cached_property
    def options(self) -> ListOptions:
        wanted = Filter(self.category, self.require_category, self.exclude_category, self.where)
        return ListOptions(
            filter=wanted, **{name: value for name, value in self if name in ListOptions._fields}
        )


class PopularRequest(ListRequest):
    days: int | None = Field(
        None,
        ge=1,
        le=limits.RECENT_DAYS,
        description="Count only these days' ratings and seen events, without dislikes.",
    )


class PersonalRequest(ListRequest):
    rank_by: RankBy = Field(
        "relevance",
        description="`relevance` is how likely the person is to pick an item, times how likely to like it. "
        "`rating` is the predicted rating.",
    )
    include_rated: bool = Field(False, description="Keep items that were rated or seen, but not dismissed.")
    explain: bool = Field(False, description=f"Give reasons, for up to {limits.EXPLAINED_ITEMS} items.")

    @model_validator(mode="after")
    def _limit_explanations(self) -> Self:
        if self.explain and self._length() > limits.EXPLAINED_ITEMS:
            raise ValueError(f"with explain, k should be at most {limits.EXPLAINED_ITEMS}")
        return self

    def _length(self) -> int:
        return self.k


class VisitorRating(RequestModel):
    item: Id
    rating: RatingValue


class Visitor(PersonalRequest):
    """Somebody of whom nothing is stored."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"ratings": [{"item": "dune", "rating": 5}]}]})

    ratings: list[VisitorRating] = Field([], max_length=limits.VISITOR_ITEMS, fail_fast=True)
    items: tuple[Id, ...] = _terms("Items seen without a rating, such as a cart's.", limits.VISITOR_ITEMS)


class Candidates(PersonalRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ann", "items": ["dune", "heat"]}]})

    user: Id
    items: list[Id] = Field(max_length=limits.LIST_LENGTH, fail_fast=True)
    k: int = Field(limits.LIST_LENGTH, ge=1, le=limits.LIST_LENGTH, description="How many items at most.")

    def _length(self) -> int:
        return min(self.k, len(self.items))


class Pair(RequestModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ann", "item": "dune"}]})

    user: Id
    item: Id


class Pairs(Timed):
    pairs: list[Pair] = Field(max_length=limits.BATCH, fail_fast=True)


class ExplainOptions(Timed):
    limit: int = Field(10, ge=1, le=limits.PAGE, description="How many of the user's items to show.")


class PageOptions(RequestModel):
    limit: int = Field(100, ge=1, le=limits.PAGE)
    cursor: str | None = Field(None, max_length=100, description="The page before's `next_cursor`.")


class SearchOptions(RequestModel):
    q: str = Field("", max_length=limits.SEARCH_CHARACTERS, description="Words of a title, or an id.")
    limit: int = Field(20, ge=1, le=limits.PAGE)
    offset: int = Field(0, ge=0, le=limits.OFFSET)
