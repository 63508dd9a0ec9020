from sqlalchemy import event, func, select

from penchant.store import tables
from penchant.store.dialects import upsert


def test_batches_of_every_size_make_few_statements_for_a_connection_to_keep(store):
    statements, ratings = set(), tables.ratings
    event.listen(store.engine, "before_cursor_execute", lambda *call: statements.add(call[2]))
    # PostgreSQL is given a large batch's revision as text, and prepares only what it sees often.
    for size in range(1, 900 if store.file else 500, 13):
        with store.write() as connection:
            rows = [(user, 0, 4.0, None) for user in range(size)]
            upsert(connection, ratings, ("user_key", "item_key", "rating", "rated_at"), rows, revision=size)
            assert connection.scalar(select(func.count()).where(ratings.c.revision == size)) == size
    assert sum(text.count("),(") + 1 for text in statements) < 2_000
