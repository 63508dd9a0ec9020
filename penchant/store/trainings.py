"""The background trainer's lease, a running training's progress, and how the last one ended."""

from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, or_, select, update

from penchant.errors import PenchantError
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.dialects import clock

_trainer = tables.trainer.c
# A running training reports every second, so one that is silent for this long has died.
_SILENT_MILLISECONDS = 30_000
_DIED = "The trainer fell silent during a training. It may have been killed for lack of memory."


class LeaseLost(PenchantError):
    """Another trainer has taken over."""


class Outcome(StrEnum):
    activated = "activated"
    refused = "refused"  # by the gate
    held = "held"  # by a pinned rollback
    failed = "failed"


@dataclass(frozen=True, slots=True)
class Activity:
    trainer_running: bool
    stage: str | None  # of the training that runs now
    share_done: float | None  # of that stage
    trainings: int  # finished, failures included
    failures: int
    outcome: Outcome | None  # this and the rest are of the last training
    detail: str | None
    finished_at: int | None
    seconds: float | None


def activity(store: Store) -> Activity:
    with store.connect() as connection:
        row = connection.execute(select(tables.trainer, clock().label("now"))).one()
    is_training = row.now - row.reported_at < _SILENT_MILLISECONDS
    return Activity(
        trainer_running=row.held_until > row.now,
        stage=row.stage if is_training else None,
        share_done=row.share_done if is_training else None,
        trainings=row.trainings,
        failures=row.failures,
        outcome=row.outcome and Outcome(row.outcome),
        detail=row.detail,
        finished_at=row.finished_at,
        seconds=row.seconds,
    )


def request_training(store: Store) -> None:
    """Ask the background trainer for a new version, whether or not the data has changed."""
    with store.change() as change:
        change.request_training()


def hold_lease(store: Store, holder: str, seconds: float) -> bool:
    """Take or renew the lease, unless another trainer's still runs."""
    is_over = _trainer.holder != holder, _trainer.held_until <= clock()
    _update(store, *is_over, _trainer.stage.is_not(None), stage=None, **_ending(Outcome.failed, _DIED, 0.0))
    is_free = or_(_trainer.holder == holder, _trainer.held_until <= clock())
    return _update(store, is_free, holder=holder, held_until=clock() + round(1000 * seconds))


def release_lease(store: Store, holder: str) -> None:
    _update(store, _trainer.holder == holder, holder=None, held_until=0)


def check_lease(connection: Connection, holder: str | None) -> None:
    """Keep the lease from changing hands until this transaction ends. A command passes None."""
    if holder and connection.scalar(select(_trainer.holder).with_for_update()) != holder:
        raise LeaseLost("Another trainer has taken over the lease.")


def report_progress(store: Store, stage: str | None, share_done: float | None) -> None:
    _update(store, stage=stage, share_done=share_done, reported_at=clock())


def record_outcome(store: Store, outcome: Outcome, detail: str, seconds: float) -> None:
    _update(store, **_ending(outcome, detail, seconds))


def _ending(outcome: Outcome, detail: str, seconds: float) -> dict[str, object]:
    return {
        "trainings": _trainer.trainings + 1,
        "failures": _trainer.failures + int(outcome is Outcome.failed),
        "outcome": outcome.value,
        "detail": detail,
        "finished_at": clock(),
        "seconds": seconds,
    }


def _update(store: Store, *conditions: ColumnElement[bool], **values: object) -> bool:
    with store.write() as connection:
        return bool(connection.execute(update(tables.trainer).where(*conditions).values(**values)).rowcount)
