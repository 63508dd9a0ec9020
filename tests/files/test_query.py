import sqlite3
from contextlib import closing

import psycopg
import pytest

from penchant.errors import PenchantError
from penchant.files.formats.query import SqlSource
from penchant.store.bulk.merging import Policy

SHOP = """
    CREATE TABLE reviews (customer_id NUMERIC(9, 1), sku TEXT, stars NUMERIC(2, 1), created_at TIMESTAMPTZ);
    INSERT INTO reviews VALUES (7, '007', 4.5, '2001-09-09 03:46:40+02'), (8, '50%', 2, NULL);
"""
STORED = {("7", "007"): (4.5, 10**12), ("8", "50%"): (2, None)}


@pytest.fixture
def shop(database_url, tmp_path):
    if database_url:
        with psycopg.connect(database_url) as connection:
            connection.execute(SHOP)
        return database_url
    with closing(sqlite3.connect(tmp_path / "shop #1.db")) as connection:
        connection.executescript(SHOP)
    return f"sqlite:///{tmp_path}/shop #1.db"


def test_a_query_is_imported_and_mirrored(read, shop):
    read(SqlSource(shop, "SELECT * FROM reviews WHERE sku LIKE '%' AND sku <> ':x';"))
    assert read.ratings() == STORED
    nothing = SqlSource(shop, "SELECT * FROM reviews WHERE stars > 5")
    assert read(nothing) == {}
    with pytest.raises(PenchantError, match="delete 2 of 2"):
        read(nothing, Policy(mirror=True))


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM reviews RETURNING *",
        "WITH d AS (DELETE FROM reviews RETURNING *) SELECT * FROM d",
        "SELECT * FROM reviews; COMMIT; DELETE FROM reviews",
        "SELECT * FROM nowhere",
    ],
)
def test_the_source_is_only_read(read, shop, sql):
    with pytest.raises(PenchantError, match="query failed"):
        read(SqlSource(shop, sql))
    read(SqlSource(shop, "SELECT * FROM reviews"))
    assert read.ratings() == STORED


def test_arrays_and_json_reach_the_catalogue(read, postgres):
    sql = """SELECT 1 AS id, ARRAY['a|b', 'c'] AS genres, '{"n": 1}'::jsonb AS attributes, true AS hidden"""
    with postgres.database() as url:
        read(SqlSource(url, sql), subject="items")
    assert read.items()["1"][3:7] == (["a|b", "c"], None, True, {"n": 1})


def test_a_missing_source_is_not_created_and_no_password_is_shown(read, tmp_path):
    for url in (
        f"sqlite:///{tmp_path}/typo.db",
        f"postgresql://ann:secret@/shop?host={tmp_path}",
        "ann:secret",
    ):
        with pytest.raises(PenchantError, match="--from") as error:
            read(SqlSource(url, "SELECT 1"))
        assert "secret" not in str(error.value)
    assert not (tmp_path / "typo.db").exists()
