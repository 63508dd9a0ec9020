"""The one row that says where the data stands."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from penchant.scale import DEFAULT_SCALE, Scale
from penchant.store import tables
from penchant.store.dialects import clock


class State(NamedTuple):
    epoch: str  # a random name for this database, which a restore renews
    secret: str  # for the HMAC of erased ids
    revision: int  # goes up by one with each change
    event_count: int  # ratings, deletions and seen events ever written: what a training learns from
    user_count: int  # keys given out, which is also the next key
    item_count: int
    scale_low: float | None
    scale_high: float | None
    active_version: int | None
    pinned: bool  # the background trainer leaves the active version alone
    training_request: int  # a training is wanted until a version has this revision or a later one
    writer: str | None  # of the last change; see `commit_log`

    @property
    def chosen_scale(self) -> Scale | None:
        """The scale, or None while neither the setting nor a first rating has fixed it."""
        if self.scale_low is None or self.scale_high is None:
            return None
        return Scale(self.scale_low, self.scale_high)

    @property
    def scale(self) -> Scale:
        return self.chosen_scale or DEFAULT_SCALE


_READ = select(*(tables.state.c[name] for name in State._fields))
_READ_WITH_TIME = _READ.add_columns(clock())
_LOCK = _READ_WITH_TIME.with_for_update()


def read_state(connection: Connection) -> State:
    return State(*connection.execute(_READ).one())


def read_state_and_time(connection: Connection, *, lock: bool = False) -> tuple[State, int]:
    """The time is the database's, so that no replica's clock dates anything."""
    *state, now = connection.execute(_LOCK if lock else _READ_WITH_TIME).one()
    return State(*state), now
