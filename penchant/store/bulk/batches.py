"""What a reader hands to a merge. The library reads frames without a database, so none is imported here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Users and items as positions in the import's lists of ids, values, and times.
Batch: TypeAlias = Sequence[NDArray[Any]]


@dataclass(frozen=True, slots=True)
class EventBatches:
    """Ratings or seen events, ordered by user and item. Every id is used.

    A pair has one rating, or at most one plain seen event and one dismissal.
    """

    users: Sequence[str]
    items: Sequence[str]
    count: int
    batches: Iterable[Batch]
