import copy
import re
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from penchant import PenchantError, Recommender, progress
from penchant.recommender.catalogue import attributes
from penchant.trainer.workers import open_workers
from tests.support.servers import wait_for

ROOT = Path(__file__).parents[2]


def test_the_manual_runs(tmp_path, monkeypatch):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/library.md").read_text())
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks), names := {})
    assert len(names["table"]) == 2 * 61
    assert [path.name for path in tmp_path.iterdir()] == ["films"]


def test_a_type_checker_sees_what_each_call_returns(tmp_path):
    (tmp_path / "use.py").write_text("""
from typing import assert_type
from penchant import ItemLists, Predictions, Recommender
model = Recommender.fit(None, scale=(1, 5), user="customer")
assert_type(model.predict("ann", 7).rating, float)
assert_type(model.predict("ann", ["dune"]), Predictions)
assert_type([one.item for one in model.recommend("ann", category="sf")], list[str])
assert_type(model.recommend(["ann"]), ItemLists)
model.similar("dune", rank_by="rating")  # type: ignore[call-arg]
""")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_each_kind_of_frame_goes_in_and_comes_out(frame, ratings):
    numbered = {name: pd.factorize(ratings[name])[0] for name in ("user", "item")}
    given = frame(numbered | {"rating": ratings["rating"].to_numpy()})
    model = Recommender.fit(given, hyperparameters={"sweeps": 4})
    predictions = model.predict(given["user"], given["item"])
    assert predictions == model.predict(given)
    assert predictions[0] == model.predict(0, "0") == model.predict(np.int64(0), 0.0)
    assert set(predictions.sources) == {"personal"}
    assert len(frame(predictions.columns())) == len(ratings)
    assert len(frame(model.recommend(given["user"], k=2).columns())) == 2 * len(model.user_ids) == 120
    assert model.recommend([1, 2])[1] == model.recommend("1")
    assert len(frame(model.similar(0, k=3).columns())) == 3


def test_many_may_be_none_and_a_list_may_be_short(fitted):
    assert (list(fitted.predict([], [])), list(fitted.predict("ann", [])), fitted.recommend([])) == (
        [],
        [],
        {},
    )
    lists = fitted.recommend(["sf-fan-0", "nobody", "nobody-else"], k=10**12)
    assert [(len(one), one.source) for one in lists.values()] == [(14, "personal"), *2 * [(24, "popular")]]
    assert list(fitted.recommend(["sf-fan-0"], category="none")["sf-fan-0"]) == []
    assert list(fitted.recommend("sf-fan-0", offset=10**12)) == []
    assert fitted.recommend("sf-fan-0", category=None) == fitted.recommend("sf-fan-0")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(None, "sf-0"), "The user None is not usable"),
        (lambda model: model.predict("ann", [float("nan")]), "The item nan is not usable"),
        (lambda model: model.predict(["a", "b"], ["c"]), "as many users as items, and got 2 and 1"),
        (lambda model: model.predict("ann"), "frame"),
        (lambda model: model.recommend(True), "The user True is not usable"),
        (lambda model: model.recommend("ann", k=0), "k=0: should be greater than or equal to 1"),
        (lambda model: model.recommend("ann", rank_by="stars"), "'relevance' or 'rating'"),
        (lambda model: model.recommend("ann", where="price"), "where='price': should be an attribute"),
        (lambda model: model.recommend("ann", where="price<9"), r"No item has the attribute 'price'"),
        (lambda model: model.similar("sf-0", diversity=2), "diversity=2"),
        (lambda model: model.similar(["sf-0"]), "The item \\['sf-0'\\] is not usable: give one"),
        (lambda model: model.explain("ann", "sf-0", limit=-1), "limit=-1"),
        (lambda model: model.rate("ann", "debut", 6), "The rating 6 is outside the scale 1..5"),
        (lambda model: model.rate("ann", "debut", float("nan")), "outside the scale"),
        (lambda model: model.rate("ann", "debut", "good"), "rating='good'"),
        (lambda model: model.rate("ann", "", 3), "The item '' is not usable"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(fitted, call, message):
    model = copy.deepcopy(fitted)
    with pytest.raises(PenchantError, match=message):
        call(model)
    assert repr(model) == "<Recommender: 60 users, 24 items, ratings 1..5>"


def test_a_mistyped_option_is_refused(fitted):
    with pytest.raises(TypeError, match=r"no option 'categories'.* category,"):
        fitted.recommend("ann", categories="sf")
    with pytest.raises(TypeError, match=r"Recommender\.fit"):
        Recommender(factors=50)


@pytest.mark.parametrize(
    "id_of",
    [
        lambda n: UUID(int=n),
        Decimal,
        lambda n: bytes([n, n + 60, n + 120]),
        lambda n: date.fromordinal(n + 730_000),
        (0.5).__add__,
    ],
)
def test_an_id_that_fits_can_be_asked_about(ratings, id_of):
    frame = ratings.assign(user=list(map(id_of, pd.factorize(ratings["user"])[0].tolist())))
    model = Recommender.fit(frame, hyperparameters={"sweeps": 2})
    assert set(model.predict(frame).sources) == {model.recommend(frame["user"][7]).source} == {"personal"}


def test_a_frame_is_predicted_from_the_columns_that_were_fitted(ratings, tmp_path):
    frame = ratings[["item", "user", "rating"]].set_axis(range(3), axis="columns")
    Recommender.fit(frame, user=1, item=0).save(tmp_path)
    model = Recommender.load(tmp_path)
    assert model.predict(frame) == model.predict(ratings) == model.predict(ratings["user"], ratings["item"])
    assert model.item_ids == list(ratings["item"].unique())


def test_a_catalogue_whose_ids_do_not_match_is_pointed_out(ratings):
    with pytest.warns(UserWarning, match="24 items with events are not in `items`, such as 'sf-.*'SF-"):
        Recommender.fit(ratings, pd.DataFrame({"item": ratings["item"].str.upper()}))


def test_ctrl_c_during_a_filter_s_first_use_spoils_no_later_list(ratings, monkeypatch):
    items = ratings[["item"]].drop_duplicates().assign(price=range(24))
    model, parse, parsed = Recommender.fit(ratings, items, attributes="price"), attributes.attributes_in, []

    def interrupted_once(text):
        parsed.append(text)
        if len(parsed) == 11:
            raise KeyboardInterrupt
        return parse(text)

    monkeypatch.setattr(attributes, "attributes_in", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        model.recommend("ann", where="price>=0")
    assert len(model.recommend("ann", k=30, where="price>=0")) == 24


def test_ctrl_c_ends_the_threads_of_a_fit(ratings):
    def interrupt(stage, done, total):
        if stage == "Fitting":
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        # Left to itself, this would take many minutes.
        Recommender.fit(ratings, hyperparameters={"sweeps": 100_000, "rank": 254}, progress=interrupt)
    wait_for(lambda: set(threading.enumerate()) <= before, 60)


def test_fits_that_overlap_leave_blas_as_it_was():
    def blas_threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    first, second = open_workers(1), open_workers(1)
    with threadpool_limits(2, "blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert blas_threads() == {1}
        assert blas_threads() == {2}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"algorithm": "svd"}, "dwbmf"),
        ({"hyperparameters": {"factors": 8}}, "factors is not a hyperparameter"),
        ({"seed": -1}, "seed=-1"),
        ({"progress": "yes"}, "progress='yes'"),
        ({"threads": 0}, "threads=0"),
        ({"rating": "stars"}, "no such column"),
    ],
)
def test_a_bad_setting_stops_a_fit(ratings, given, message):
    with pytest.raises(PenchantError, match=message):
        Recommender.fit(ratings, **given)


def test_only_a_long_fit_shows_its_progress(ratings, capsys, monkeypatch):
    stages = []
    monkeypatch.setattr(progress, "_SECONDS_A_LINE", 600)
    Recommender.fit(ratings)
    monkeypatch.setattr(progress, "_SECONDS_A_LINE", 0.001)
    Recommender.fit(ratings, progress=False)
    Recommender.fit(ratings, progress=lambda stage, done, total: stages.append(stage))
    assert capsys.readouterr() == ("", "")
    assert list(dict.fromkeys(stages)) == ["Reading", "Fitting", "Measuring"]
    Recommender.fit(ratings)
    assert re.search(r"s: Fitting, \d of \d", capsys.readouterr().err)
