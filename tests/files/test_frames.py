"""The library's frames: the same data as an import gives, and errors in the library's terms."""

import signal
import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from penchant.errors import PenchantError
from penchant.files.frames import pair_columns, read_frames
from penchant.interactions import Kind
from penchant.scale import Scale
from penchant.store.datasets import load_interactions
from penchant.store.id_allocator import user_ids
from penchant.times import UNDATED

BASE = {"user": ["ann", "bob"], "item": ["dune", "heat"], "rating": [4, 2]}
NOON = 1_717_156_800_000
LIBRARIES = {
    "pandas": pd.DataFrame,
    "pandas with Arrow's types": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "lazy Polars": pl.LazyFrame,
    "table": pa.table,
    "batch": pa.record_batch,
    "reader": lambda data: pa.table(data).to_reader(max_chunksize=100),
}
each_library = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])


def frame(**columns):
    return pd.DataFrame(BASE | columns)


def rows(frames):
    data = frames.interactions.ratings
    return [
        (frames.user_ids[user], frames.item_ids[item], value)
        for user, item, value in zip(data.users, data.items, data.values.tolist(), strict=True)
    ]


@pytest.mark.parametrize("library", LIBRARIES)
def test_frames_give_the_keys_and_values_of_an_import(read, library):
    random = np.random.default_rng(0)

    def events(count, users, items):
        seconds = (1_700_000_000 + random.integers(0, 4, count)).tolist()
        return {
            "customer_id": random.integers(0, users, count).tolist(),
            "movieId": [f"m{n}" for n in random.integers(0, items, count)],
            "timestamp": [None if at % 4 == 0 else at for at in seconds],
        }

    ratings = events(900, 40, 30) | {"stars": random.uniform(1, 5, 900).tolist(), "note": ["-"] * 900}
    seen = events(600, 45, 35) | {"dismissed": (random.random(600) < 0.3).tolist()}
    items = {
        "id": ["m90", "m3", "m80", "m3"],
        "title": ["New", "Old", None, "Again"],
        "genres": ["a|b", "a", None, "c"],
        "year": [1999, 2001, None, 2002],
        "unnamed": [1, 2, 3, 4],
    }
    read(pl.DataFrame(ratings).write_csv())
    read(pl.DataFrame(seen).write_csv(), subject="seen")
    read(pl.DataFrame(items).write_csv(), subject="items", attributes=["year"])
    expected, _ = load_interactions(read.store)

    make = LIBRARIES[library]
    frames = read_frames(make(ratings), make(items), make(seen), attributes=["year"])

    assert set(expected.kinds) == set(Kind)
    for name in ("users", "items", "values", "kinds", "times", "user_count", "item_count", "scale"):
        np.testing.assert_equal(getattr(frames.interactions, name), getattr(expected, name), name)
    assert list(enumerate(frames.user_ids)) == user_ids(read.store, 0, 100)
    stored = read.items()
    assert frames.item_ids == list(stored)
    assert [edit.id for edit in frames.edits] == ["m90", "m3", "m80"]
    for edit in frames.edits:
        item = stored[edit.id]
        assert edit.apply(item._replace(title=None, categories=[], attributes={}), 0) == item


@pytest.mark.parametrize(
    "users",
    [
        [7, 8],
        [7.0, 8.0],
        np.array([7, 8], np.uint8),
        np.array([7, 8], np.float32),
        pd.array([7, 8], "Int64"),
        pd.array(["7", "8"], "string"),
        pd.Categorical([7, 8]),
        pd.Categorical(["7", "8"], ["9", "8", "7"]),
        pd.Series([7, 8.0], dtype=object),
        pd.Series([np.int64(7), np.float32(8)], dtype=object),
        pd.arrays.SparseArray([7, 8]),
        [b"7", b"8"],
        pl.Series([7, 8], dtype=pl.Int128),
        pl.Series([7, 8], dtype=pl.Object),
        pl.Series(["7", "8"], dtype=pl.Categorical),
        pl.Series(["7", "8"], dtype=pl.Enum(["8", "7"])),
    ],
    ids=lambda users: f"{type(users).__name__}-{getattr(users, 'dtype', type(users[0]).__name__)}",
)
def test_an_id_is_text_whatever_its_type(users):
    make = pl.DataFrame if isinstance(users, pl.Series) else pd.DataFrame
    assert read_frames(make(BASE | {"user": users})).user_ids == ["7", "8"]


@each_library
@pytest.mark.parametrize(
    ("time", "zone", "expected"),
    [
        (datetime(2024, 5, 31, 12), "UTC", NOON),
        (datetime(2024, 5, 31, 14), "Europe/Paris", NOON),
        (datetime(2024, 5, 31, 12, tzinfo=UTC), "Europe/Paris", NOON),
        (date(2024, 5, 31), "UTC", NOON - 12 * 3_600_000),
        ("2024-05-31T14:00:00+02:00", "UTC", NOON),
        (NOON, "UTC", NOON),
    ],
)
def test_times_of_any_type(make, time, zone, expected):
    frames = read_frames(make(BASE | {"time": [time, None]}), timezone=zone)
    assert frames.interactions.times.tolist() == [expected, UNDATED]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (frame().set_index("user"), {}),
        (frame().set_index("user", drop=False), {}),
        (frame().set_index(["user", "item"]), {}),
        (frame().groupby(["user", "item"])["rating"].mean(), {}),
        (frame().set_axis([5, 5]), {}),
        (frame().set_axis([0, 1, 2], axis=1), {}),
        (frame()[["rating", "item", "user"]].set_axis([0, 1, 2], axis=1), {"user": 2, "rating": 0}),
        (frame().set_axis([("user", ""), ("item", "id"), ("a", "b")], axis=1), {"rating": ("a", "b")}),
        (frame(odd=pd.period_range("2020", periods=2), mixed=[1, "a"]), {}),
        (frame(time=["never", "soon"]), {"time": None}),
        (frame(User=["x", "y"]), {"user": "user"}),
        (frame(rating=["4", "2"]), {}),
    ],
)
def test_columns_are_found_wherever_pandas_keeps_them(data, options):
    before = data.copy()
    assert rows(read_frames(data, **options)) == [("ann", "dune", 4), ("bob", "heat", 2)]
    assert data.equals(before)


def test_a_name_carries_to_the_other_frames_unless_each_has_its_own():
    ratings = pd.DataFrame({"who": ["ann"], "what": ["dune"], "rating": [4]})
    seen = pd.DataFrame({"who": ["bob"], "item_id": ["heat"]})
    frames = read_frames(ratings, pd.DataFrame({"what": ["up"]}), seen, user="who", item="what")
    assert (frames.user_ids, frames.item_ids) == (["ann", "bob"], ["dune", "heat", "up"])
    frames = read_frames(frame(ref=[1, 2]), pd.DataFrame({"ref": ["up"]}), item={"items": "ref"})
    assert frames.item_ids == ["dune", "heat", "up"]


@each_library
def test_lists_are_categories_and_only_named_columns_are_attributes(make):
    items = {"item": [1, 2, 3], "tags": [["a", "b|c"], [], None], "price": [2.5, np.nan, 3], "cost": [1] * 3}
    edits = read_frames(frame(), make(items), attributes="price").edits
    assert [edit.fields["categories"] for edit in edits] == [["a", "b|c"], [], []]
    assert [edit.fields["attributes"] for edit in edits] == [{"price": 2.5}, {"price": None}, {"price": 3}]


def test_arrays_in_a_pandas_column_are_lists():
    items = pa.table({"item": [1], "tags": [["a", "b"]]}).to_pandas()
    assert read_frames(frame(), items).edits[0].fields["categories"] == ["a", "b"]


@each_library
def test_the_scale_and_the_values_that_are_no_ratings(make):
    data = make({"user": [1, 2, 3], "item": [1, 1, 1], "rating": [4.0, np.nan, 99.0]})
    for scale in (0, 10), "0..10":
        frames = read_frames(data, scale=scale, unrated=[np.nan, 99])
        assert (rows(frames), frames.interactions.scale) == ([("1", "1", 4)], Scale(0, 10))


@each_library
def test_empty_events_and_an_empty_catalogue_add_nothing(make):
    frames = read_frames(frame(), make({"item": []}), make({"user": [], "item": []}))
    assert (len(frames.interactions), frames.edits) == (2, [])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("ratings.csv", {}, "not str. Read the file first"),
        (Path("ratings.csv"), {}, "Read the file first"),
        (BASE, {}, "not dict. Make one"),
        (np.ones((2, 3)), {}, "not ndarray"),
        (None, {}, "not NoneType"),
        (pd.DataFrame(), {}, "no columns"),
        (frame()[:0], {}, "no ratings"),
        (pl.DataFrame(BASE).clear(), {"scale": (1, 5)}, "no ratings"),
        (frame().rename(columns={"user": "who"}), {}, "'who'.*\nName each: user=\"...\""),
        (frame().drop(columns="rating"), {}, "without ratings in seen="),
        (frame().rename(columns={"item": "a"}).assign(b=1), {}, "melt"),
        (frame(score=[1, 2]), {}, "could be 'rating' or 'score'. Choose with rating=\"...\""),
        (frame(), {"user": "who"}, "user= names 'who'.*It has 'user', 'item', 'rating'"),
        (frame(), {"user": 1}, "user= names '1'"),
        (frame(), {"user": {"items": "user"}}, "not of 'items'"),
        (frame(), {"title": "item"}, "items=, which was not passed"),
        (frame(), {"attributes": ["year"]}, "Pass that as items="),
        (frame().set_axis(["user", "user", "rating"], axis=1), {}, "Several columns are named 'user'"),
        (frame(user=["ann", None]), {}, "1 bad row:\n  row 1: the user is missing"),
        (frame(user=pd.Categorical([1, None])), {}, "row 1: the user is missing"),
        (pl.DataFrame(BASE | {"item": [np.nan, 1]}), {}, "row 0: the item is missing"),
        (pl.DataFrame(BASE | {"item": [None, None]}), {}, "2 bad rows"),
        (frame(user=[1, 2.0**60]), {}, "row 1: the user .* too large for a float"),
        (frame(user=["ann", 7]), {}, r"'user' mixes text \(row 0: 'ann'\) and numbers \(row 1: 7\)"),
        (frame(user=[["a"], ["b"]]), {}, 'holds lists.*user="..."'),
        (frame(user=pd.Series(["a\ud800", "b"], dtype=object)), {}, "cannot be read"),
        (frame(rating=[4, "good"]), {}, "'rating' mixes"),
        (frame(rating=["4", "good"]), {}, r'"good" is not a number(?s:.*)unrated=\['),
        (frame(rating=[4, np.nan]), {}, "row 1: the rating is missing"),
        (frame(rating=[4, 9]), {"scale": (1, 5)}, r"9 is outside the scale(?s:.*)scale=\(low, high\)"),
        (frame(rating=[400, 900]), {}, r"fits no usual scale.*scale=\(1, 5\)"),
        (frame(rating=[0, 5]), {}, r"unrated=\[0\].*scale=\(0, 5\)"),
        (frame(), {"scale": (5, 1)}, r"scale=\(5, 1\) is not a rating scale"),
        (frame(), {"scale": 5}, "not a rating scale"),
        (frame(time=["1/2/2020", "3/4/2020"]), {}, "day_first=True or day_first=False"),
        (frame(time=["soon", None]), {}, "time=None ignores"),
        (frame(time=[NOON] * 2), {"timezone": "Mars"}, "timezone='Mars'"),
        (frame(), {"items": pd.DataFrame({"ref": [1]})}, 'In `items`(?s:.*)item={"items": "..."}'),
        (frame(), {"items": pd.DataFrame({"item": [None], "year": [1]})}, "the item is missing"),
        (frame(), {"items": pd.DataFrame({"item": [1], "tags": ["a, b"]})}, "category_separator=','"),
        (frame(), {"items": frame(), "attributes": ["year"]}, "attributes= names 'year'"),
        (frame(), {"seen": frame(item=[None, "up"])}, "In `seen`: 1 bad row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_refused_in_the_librarys_terms(data, options, message):
    with pytest.raises(PenchantError, match=message) as refusal:
        read_frames(data, **options)
    assert not any(word in str(refusal.value) for word in ("--", "penchant ", "import"))


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match=r"no option .* user, item,"):
        read_frames(frame(), users="user")


@each_library
def test_pairs_are_in_the_columns_that_were_fitted_or_else_in_the_usual_ones(make):
    frame = make({"a": [1], "b": [2], "customer": [3], "item": [4], "time": ["soon"]})
    for fitted, expected in ((["b", "a"], [[2], [1]]), (["b", "z"], [[3], [4]])):
        assert [np.asarray(one).tolist() for one in pair_columns(frame, fitted)] == expected
    with pytest.raises(PenchantError, match=r"Pass the two columns: predict\(frame[^(]*\.$"):
        pair_columns(make({"who": ["ann"], "what": ["dune"]}), ["b", "a"])


def test_nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    read_frames(frame(), frame())
    with pytest.raises(PenchantError):
        read_frames(frame(user=[None, "bob"]))
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("library", "absent"), [("polars", "pandas"), ("pandas", "polars")])
def test_one_library_is_enough(library, absent):
    code = f"""
import sys
sys.modules.update(dict.fromkeys([{absent!r}, "pyarrow", "sqlalchemy"]))
from {library} import DataFrame
from penchant.files.frames import read_frames
frames = read_frames(DataFrame({BASE}), DataFrame({{"item": ["up"], "tags": [["a"]]}}))
print(frames.item_ids, frames.user_ids)"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == "['dune', 'heat', 'up'] ['ann', 'bob']\n"


def test_a_notebook_needs_no_widgets():
    """DuckDB takes this for Jupyter, where it draws its own progress bar with ipywidgets."""
    code = f"""
import sys, types
shell = types.SimpleNamespace(config={{"IPKernelApp": {{}}}})
sys.modules["IPython"] = module = types.ModuleType("IPython")
sys.modules["ipywidgets"], module.get_ipython = None, lambda: shell
import polars
from penchant.files.frames import read_frames
print(read_frames(polars.DataFrame({BASE})).user_ids)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['ann', 'bob']\n"
