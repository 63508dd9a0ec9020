"""The log of commits, which tells one timeline of the database from another.

After a failover to a standby that lagged, or a return to a copy, revisions and keys are given out a second
time. So each commit names its writer, and a writer takes a new name unless its own last commit is in the log.
The commits of one name then form a single chain, and a later one vouches for all before it.
"""

import secrets

from sqlalchemy import Connection, bindparam, delete, func, insert, or_, select

from penchant.store import tables
from penchant.store.dialects import clock
from penchant.store.state import State

# The log has this many of the newest commits, and for a month the last one of each writer before those.
KEPT_COMMITS = 20_000
_KEPT_MILLISECONDS = 30 * 86_400_000
_COMMITS_A_THINNING = 1_000

_commits = tables.commits.c
_RECORD = insert(tables.commits).values(committed_at=clock()).inline()
_VOUCHER = (
    select(_commits.revision)
    .where(_commits.revision >= bindparam("revision"), _commits.writer == bindparam("writer"))
    .order_by(_commits.revision)
    .limit(1)
)


def continues(connection: Connection, state: State, earlier: State) -> bool:
    """Whether the timeline that led to `state`, which is the connection's, passed through `earlier`."""
    if state.epoch != earlier.epoch or state.revision < earlier.revision:
        return False
    if earlier.writer in (None, state.writer):
        return True
    return connection.scalar(_VOUCHER, {"revision": earlier.revision, "writer": earlier.writer}) is not None


def next_state(connection: Connection, state: State, own_last: State | None) -> State:
    """Return the state that follows `state`, for a writer that last tried to commit `own_last`."""
    writer = own_last.writer if own_last and continues(connection, state, own_last) else secrets.token_hex(8)
    return state._replace(revision=state.revision + 1, writer=writer)


def record(connection: Connection, state: State) -> None:
    connection.execute(_RECORD, {"revision": state.revision, "writer": state.writer})
    if state.revision % _COMMITS_A_THINNING == 0:
        is_old = _commits.revision <= state.revision - KEPT_COMMITS
        lasts = select(func.max(_commits.revision)).where(is_old).group_by(_commits.writer).correlate(None)
        is_spare = or_(_commits.revision.not_in(lasts), _commits.committed_at < clock() - _KEPT_MILLISECONDS)
        connection.execute(delete(tables.commits).where(is_old, is_spare))


def revision_at(connection: Connection, time: int) -> int:
    """Return the revision that the database had at that time, or the earliest that the log knows."""
    before = select(func.max(_commits.revision)).where(_commits.committed_at <= time)
    if (revision := connection.scalar(before)) is not None:
        return int(revision)
    # The log begins with the first commit, or with the first after the upgrade that brought it.
    first = select(func.min(_commits.revision) - 1).scalar_subquery()
    return int(connection.execute(select(func.coalesce(first, tables.state.c.revision))).scalar_one())
