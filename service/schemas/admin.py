"""What the monitoring and administration routes return."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict

from penchant.store.trainings import Outcome


class RatingScale(TypedDict):
    low: float
    high: float


class RunningTraining(TypedDict):
    stage: str
    share_done: float | None


class FinishedTraining(TypedDict):
    outcome: Outcome
    detail: str | None
    finished_at: datetime | None
    seconds: float | None


class ServiceStatus(TypedDict):
    scale: RatingScale
    synthetic: Annotated[bool, Field(description="This is the demo, with generated data.")]
    model_version: int | None
    trained_at: datetime | None
    pinned: Annotated[bool, Field(description="A rollback holds the version until it is released.")]
    untrained_events: Annotated[int, Field(description="Ratings, deletions and seen events since then.")]
    trainer_running: bool
    training_requested: bool
    training: RunningTraining | None
    last_training: FinishedTraining | None


class ModelVersion(TypedDict):
    version: int
    trained_at: datetime | None
    active: bool
    pruned: Annotated[bool, Field(description="Its snapshot is gone, so it cannot be activated.")]
    objection: Annotated[str | None, Field(description="Why the trainer did not activate it.")]
    damage: Annotated[str | None, Field(description="Why its snapshot was refused.")]
    ratings: int
    seconds: float
    settings: dict[str, Any]
    split: Annotated[
        Literal["random", "time"],
        Field(description="With `time`, the metrics are of a replay of the latest events."),
    ]
    metrics: Annotated[
        dict[str, dict[str, float | None]], Field(description="Held out, for the model and each baseline.")
    ]
    member_weights: list[float]
    curves: Annotated[list[list[float]], Field(description="Each member's training RMSE by iteration.")]


class ModelVersions(TypedDict):
    versions: list[ModelVersion]


class DayCount(TypedDict):
    day: date
    ratings: int


class RatingCount(TypedDict):
    rating: float
    ratings: int


class ItemCount(TypedDict):
    """How many items have this many ratings."""

    ratings: int
    items: int


class Statistics(TypedDict):
    users: int
    items: int
    ratings: int
    seen: int
    by_day: list[DayCount]
    by_rating: list[RatingCount]
    long_tail: list[ItemCount]
    sources: Annotated[
        dict[str, int], Field(description="What answers about users rested on, since this server started.")
    ]
    live_samples: int
    live_rmse: Annotated[float | None, Field(description="Of predictions for ratings that came afterwards.")]
