"""Short ways to put events into a store and to see what it holds."""

from contextlib import contextmanager

import psutil
from sqlalchemy import select

from penchant.store import events, tables
from penchant.synthetic import generate


def write(store, *batch):
    return events.write(store, [batch])[0]


def stored_ratings(store):
    users, items, ratings = tables.users.c, tables.items.c, tables.ratings.c
    query = select(users.id, items.id, ratings.rating).where(
        users.key == ratings.user_key, items.key == ratings.item_key
    )
    with store.connect() as connection:
        return {(user, item): rating for user, item, rating in connection.execute(query)}


def dump(store):
    """Return every row of every table, as text."""
    with store.connect() as connection:
        return repr([connection.execute(select(table)).all() for table in tables.metadata.sorted_tables])


def write_planted(store, users=40, items=30, ratings=400, seed=0):
    """Store generated ratings: too few by default for a training to tune, so that it is quick."""
    data = generate(users, items, ratings, seed=seed).data
    rows = zip(data.users.tolist(), data.items.tolist(), data.values.tolist(), strict=True)
    write(store, *(events.Rating(f"u{user}", f"i{item}", value) for user, item, value in rows))


@contextmanager
def full_disk(pid=None):
    """Let a process, by default this one, write no file past its first 200 bytes."""
    process = psutil.Process(pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (200, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, before)
