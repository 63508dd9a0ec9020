"""When the background trainer trains, and how long it rests."""

from itertools import takewhile

from penchant.settings import Settings
from penchant.store.status import Status
from penchant.store.versions import Version
from penchant.trainer.evaluation.gate import trickle

_SHORTEST_REST = 1.0
_LONGEST_BACKOFF = 600.0


def reason_to_train(status: Status, newest: Version | None, settings: Settings, now: int) -> str | None:
    """Return why a training is due, or None. The `newest` version may have been pruned."""
    if status.training_requested:
        return "a training was requested"
    if status.pinned or not status.events_since:
        return None
    if status.active is None or newest is None:
        return "there is no model yet"
    unseen = status.events_since - (newest.event_count - status.active.event_count)
    # The same data would only be refused again.
    if (
        newest.rejection_reason
        and newest.number != status.active.number
        and unseen < trickle(newest.pick_count)
    ):
        return None
    if unseen >= settings.retrain_share * newest.pick_count:
        return "enough has changed"
    if now - newest.created_at >= 1000 * settings.retrain_seconds:
        return "enough time has passed"
    return None


def seconds_of_rest(status: Status, last_seconds: float, failures: int) -> float:
    """Return how long to leave the machine alone after a training that took `last_seconds`.

    Unasked, the trainer works half the time at most. Each failure in a row doubles its wait, and so does each
    version that a worker could not read, as when the two share no snapshot folder.
    """
    setbacks = failures + len(list(takewhile(lambda version: version.damage, status.versions)))
    backoff = min(_SHORTEST_REST * 2 ** min(setbacks, 20), _LONGEST_BACKOFF)
    return backoff if status.training_requested and not setbacks else max(backoff, last_seconds)
