"""What the routes return. These are plain dictionaries, which need no conversion on their way out."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypeAlias

from pydantic import Field, with_config
from typing_extensions import TypedDict

from penchant.recommender import results
from penchant.recommender.results import ListSource, PredictionSource

Interval: TypeAlias = Annotated[
    Sequence[float],
    Field(min_length=2, max_length=2, description="Holds the true rating four times in five."),
]


def _example(**fields: Any) -> Any:
    return with_config(json_schema_extra={"examples": [fields]})


_PREDICTION = {"user": "ann", "item": "dune", "rating": 4.3, "interval": [3.3, 5.0], "source": "personal"}
_LISTED = {"item": "dune", "title": "Dune", "score": 0.41, "rating": 4.3}


class FromModel(TypedDict):
    model_version: int | None
    stale: Annotated[bool, Field(description="The database is away, so recent writes may not count.")]


class PairPrediction(TypedDict):
    user: str
    item: str
    rating: float
    interval: Interval
    source: PredictionSource


@_example(**_PREDICTION, model_version=3, stale=False)
class Prediction(PairPrediction, FromModel):
    pass


class Predictions(FromModel):
    predictions: list[PairPrediction]


# Generated clients have a class of this name, so it stays, though it describes a `results.Cause`.
class Reason(TypedDict):
    """One of the person's own items, and how far it moves an answer."""

    item: str
    title: str | None
    rating: Annotated[float | None, Field(description="The person's rating, or null if only seen.")]
    rating_effect: Annotated[float, Field(description="On the predicted rating, in its units.")]
    relevance_effect: Annotated[float, Field(description="On how likely the person is to pick the item.")]


class Member(TypedDict):
    rating: float
    weight: float


class Explanation(PairPrediction, FromModel):
    score: float
    because: list[Reason]
    reason: results.Reason | None
    members: list[Member]


class ListedItem(TypedDict):
    item: str
    title: str | None
    score: float
    rating: Annotated[float | None, Field(description="Null from a model that was trained without ratings.")]
    source: NotRequired[Annotated[ListSource, Field(description="In a list that may mix sources.")]]
    because: NotRequired[Annotated[list[Reason], Field(description="With `explain`.")]]
    reason: NotRequired[
        Annotated[
            results.Reason, Field(description="With `explain`: what has the largest part in the score.")
        ]
    ]


@_example(items=[_LISTED], source="popular", model_version=3, stale=False)
class ItemList(FromModel):
    items: list[ListedItem]
    source: ListSource


@_example(user="ann", items=[_LISTED], source="personal", model_version=3, stale=False)
class UserList(ItemList):
    user: str


class SimilarList(ItemList):
    item: str


@_example(accepted=1, ignored=0)
class Receipt(TypedDict):
    accepted: int
    ignored: Annotated[int, Field(description="Older than what is stored, or than a deletion.")]


class Deleted(TypedDict):
    deleted: int


class Item(TypedDict):
    item: str
    title: str | None
    categories: list[str]
    group: str | None
    hidden: bool
    attributes: dict[str, Any]
    added_at: datetime | None


class ItemDetails(Item):
    rating_count: Annotated[int, Field(description="How many ratings the serving model rests on.")]
    rating: Annotated[float | None, Field(description="What an unknown user would give it.")]


class FoundItems(TypedDict):
    items: list[ItemDetails]
    stale: bool


class Page(TypedDict):
    next_cursor: Annotated[str | None, Field(description="Null on the last page.")]


class UserRating(TypedDict):
    item: str
    title: str | None
    rating: float
    rated_at: datetime | None


class UserRatings(Page):
    user: str
    ratings: list[UserRating]


class SeenItem(TypedDict):
    item: str
    title: str | None
    dismissed: bool
    seen_at: datetime | None


class SeenItems(Page):
    user: str
    seen: list[SeenItem]


class ItemRating(TypedDict):
    user: str
    rating: float
    rated_at: datetime | None


class ItemRatings(Page):
    item: str
    ratings: list[ItemRating]


class Health(TypedDict):
    status: Literal["live", "ready"]
