import csv
import random

import pytest

from penchant.errors import PenchantError
from penchant.files.exporting import export, write_rows
from penchant.items import Edit
from penchant.store import catalogue, events
from penchant.store.bulk.dumps import all_pairs
from penchant.store.bulk.merging import RATINGS
from penchant.store.events import Rating, Seen

_random = random.Random(0)
PIECES = [
    *"'\"=+-@ ,;|\\[\xa0é7",
    "::",
    "{a}",
    "NULL",
    "1E+5",
    "#N/A",
    "7.0",
    "Total",
    "user",
    "item",
    "(no genres listed)",
]
TEXTS = sorted({"".join(_random.choices(PIECES, k=_random.randint(1, 4))) for _ in range(900)} | {*PIECES})


def fill(read):
    read("undated,dune,3\n")
    pairs = [("user", "item"), *zip(TEXTS, reversed(TEXTS), strict=True)]
    times = [0, *(10**12 + 250 * n for n in range(len(TEXTS)))]
    ratings = [Rating(*pair, 1 + 4 * _random.random(), at) for pair, at in zip(pairs, times, strict=True)]
    seen = [Seen(*pair, n % 2 == 0, 10**12) for n, pair in enumerate(pairs)]
    events.write(read.store, [ratings, seen])
    edits = [
        Edit(
            text,
            {
                "title": f"{text}\r\n\t{text}" + "\n" * (n % 2),
                "categories": [text, "z"][: n % 3],
                "group": text,
                "hidden": n % 2 == 0,
                "attributes": {text: text, "n": 1.0, "list": ["1", 2, True]},
            },
        )
        for n, text in enumerate(TEXTS)
    ]
    catalogue.edit(read.store, edits)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.parquet"])
def test_export_then_import_is_lossless_across_databases(read, load, tmp_path, name):
    fill(read)
    for kind in "items", "ratings", "seen":
        export(read.store, kind, tmp_path / name)
        load(tmp_path / name, subject=kind)
    assert load.ratings() == read.ratings()
    assert load.seen() == read.seen()
    # Importing a row gives its item an entry, as of its `added_at`.
    entries = {id: item._replace(catalogued_at=item.added_at) for id, item in read.items().items()}
    assert repr(load.items()) == repr(entries)


@pytest.mark.parametrize("id", ["'ann'", "''ann'", "'ann ", "'ann '", "''", "7.0", "@bob'", "-1 "])
def test_an_id_that_looks_damaged_comes_back_also_as_the_only_one(read, load, tmp_path, id):
    events.write(read.store, [[Rating(id, id, 4, 10**12)]])
    export(read.store, "ratings", tmp_path / "out.csv")
    load(tmp_path / "out.csv")
    assert load.values() == {(id, id): 4}


def test_rows_of_any_size_keep_their_order(tmp_path):
    rows = [(n, "x" * (100_000 if n % 2 else 1)) for n in range(600)]
    write_rows(tmp_path / "out.csv", None, {"n": "integer", "text": "text"}, rows)
    assert (tmp_path / "out.csv").read_text().split()[1:] == [f"{n},{text}" for n, text in rows]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_empty_export_can_be_imported(read, tmp_path, name):
    for kind in "items", "ratings", "seen":
        assert export(read.store, kind, tmp_path / name) == 0
        assert read(tmp_path / name, subject=kind) == {}


def test_no_cell_is_a_formula(read, tmp_path):
    fill(read)
    for kind in "items", "seen", "ratings":
        export(read.store, kind, tmp_path / "out.csv")
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        assert len(rows) > len(TEXTS)
        assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert rows[:2] == [["user", "item", "rating", "rated_at"], ["undated", "dune", "3.0", ""]]


def test_an_export_sees_one_moment_and_holds_up_no_writer(load):
    load("".join(f"u{n // 100},i{n % 100},3\n" for n in range(25_000)))
    rows = all_pairs(load.store, RATINGS)
    next(rows)
    events.write(load.store, [[Rating("u249", "i99", 5, None), Rating("new", "i0", 5, None)]])
    assert [row[2] for row in rows] == [3] * 24_999


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def rows():
        yield ("a",)
        raise PenchantError("The database is away.")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(PenchantError, match="away"):
        write_rows(tmp_path / "out.csv", None, {"user": "text"}, rows())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}
