"""Every trained user's history, so that a request needs no database."""

from typing import NamedTuple

from penchant.interactions import History, Interactions
from penchant.model.kernels.sparse import SparseRows, offsets_of


class UserHistories(NamedTuple):
    """Interactions without their times, in a row for each user and an empty last one for the default user."""

    rated: SparseRows
    seen: SparseRows
    dismissed: SparseRows

    @classmethod
    def of(cls, data: Interactions) -> "UserHistories":
        def by_user(events: Interactions) -> SparseRows:
            return SparseRows(offsets_of(events.users, data.user_count + 1), events.items)

        ratings = data.ratings
        return cls(
            by_user(ratings)._replace(values=ratings.values), by_user(data.seen), by_user(data.dismissals)
        )

    def history(self, user: int) -> History:
        rated, seen, dismissed = self
        first, last = rated.offsets[user : user + 2].tolist()
        return History(
            rated.columns[first:last],
            rated.values[first:last],
            seen.columns_of(user),
            dismissed.columns_of(user),
        )
