"""Short ways to put events into a store and to see what it holds."""

from sqlalchemy import select

from penchant.store import events, tables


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
