"""What the writing routes take."""

from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, WithJsonSchema

from penchant import items
from penchant.items import check_attribute
from penchant.service import limits
from penchant.service.schemas.fields import Id, RatingValue, RequestModel, Time

Row = TypeVar("Row")
Batch: TypeAlias = Annotated[list[Row], Field(max_length=limits.BATCH, fail_fast=True)]


def rows_of(body: Row | list[Row]) -> list[Row]:
    return body if isinstance(body, list) else [body]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class NewRating(RequestModel):
    model_config = _example(user="ann", item="dune", rating=4.5)

    user: Id
    item: Id
    rating: RatingValue
    rated_at: Time | None = None


class NewSeen(RequestModel):
    model_config = _example(user="ann", item="heat")

    user: Id
    item: Id
    dismissed: bool = Field(False, description="Not interested: the item says nothing of the user's taste.")
    seen_at: Time | None = None


class Retraction(RequestModel):
    model_config = _example(user="ann", item="dune")

    user: Id
    item: Id
    deleted_at: Time | None = None


class UserName(RequestModel):
    model_config = _example(user="ann")

    user: Id


class ItemName(RequestModel):
    model_config = _example(item="dune")

    item: Id


def _storable(title: str) -> str:
    if "\0" in title:
        raise ValueError("should not hold U+0000")
    return title


_SCALAR = {"type": ["string", "number", "boolean"]}
# The commas between values count towards an attribute's length.
_SCALARS = {"type": "array", "items": _SCALAR, "maxItems": items.MAX_ATTRIBUTE_LENGTH + 1}
Attribute: TypeAlias = Annotated[
    Any,
    PlainValidator(check_attribute),
    WithJsonSchema({"anyOf": [_SCALAR, _SCALARS, {"type": "null"}]}),
]
Title: TypeAlias = Annotated[str, Field(max_length=items.MAX_TITLE_LENGTH), AfterValidator(_storable)]


class ItemFields(RequestModel):
    model_config = _example(title="Dune", categories=["sf"], group="dune", attributes={"price": 9.5})

    # The schema shows no defaults: a generated client would send them, and so unhide an item.
    title: Title | None = None
    categories: list[Id] = Field(default_factory=list, max_length=items.MAX_CATEGORIES, fail_fast=True)
    group: Id | None = Field(None, description="Editions or variants of one thing share a group.")
    hidden: bool = Field(default_factory=bool, description="In no list. It stays as it is unless given.")
    attributes: dict[Id, Attribute] = Field(default_factory=dict, max_length=items.MAX_ATTRIBUTES)
    added_at: Time = Field(
        default_factory=int, description="The order of `/latest`. By default, when the item first came up."
    )

    def edit(self, item: str, replace: bool) -> items.Edit:
        given: Any = {name: getattr(self, name) for name in self.model_fields_set - {"item"}}
        if "categories" in given:
            given["categories"] = list(dict.fromkeys(self.categories))
        return items.Edit(item, given, replace)


class NamedItemFields(ItemFields):
    model_config = _example(item="dune", title="Dune", categories=["sf"])

    item: Id
