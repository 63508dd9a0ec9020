import json
from dataclasses import replace

import numpy as np
import pytest

from penchant.errors import PenchantError
from penchant.interactions import Kind
from penchant.synthetic import generate
from penchant.trainer.evaluation.metrics import ListTask, interval_coverage, own_items_ndcg
from penchant.trainer.evaluation.splits import split_rounds
from penchant.trainer.options import Split
from tests.support.models import dataset, split, trained, with_rows

DATA = generate(100, 60, 1500).data


def test_list_metrics_by_hand():
    train = dataset([(0, 0, 5), (1, 0, 1), (1, 1, 3), (1, 2, 3), (1, 3, 3)], user_count=3)
    task = ListTask.of(train, dataset([(0, 1, 4), (0, 2, 5), (0, 3, 3), (2, 1, 5)]), 100)
    metrics = task.metrics(task.lists(lambda user: [3, 2]))
    assert task.users.tolist() == [0]
    assert metrics == pytest.approx(
        {"ndcg": (1 / np.log2(3)) / (1 + 1 / np.log2(3)), "recall": 0.5, "coverage": 0.5}
    )


def test_the_papers_ndcg_by_hand():
    held_out = dataset([(0, 0, 5), (0, 1, 2), (2, 0, 1)])
    first = (3 + 31 / np.log2(3)) / (31 + 3 / np.log2(3))
    assert own_items_ndcg(np.array([1.0, 2.0, 3.0]), held_out) == pytest.approx((first + 1) / 2)


def test_folds_hold_each_rating_once():
    rounds = list(split_rounds(DATA, Split.K_FOLD, 0.2, 4, 0))
    tested = np.concatenate([DATA.find(test.users, test.items) for _, test in rounds])
    assert sorted(tested) == list(range(len(DATA)))
    for train, test in rounds:
        assert len(train) + len(test) == len(DATA)
        assert (train.find(test.users, test.items) < 0).all()


def test_no_seen_event_gives_a_test_rating_away():
    data = with_rows(DATA, np.append(DATA.users, 0), np.append(DATA.items, 60), kind=Kind.SEEN)
    [(train, test)] = split_rounds(data, Split.RANDOM, 0.2, 5, 0)
    assert (train.seen.items.tolist(), len(test)) == ([60], len(DATA) // 5)


def test_a_split_by_time_tests_only_the_future():
    data = with_rows(DATA, np.arange(100), 60, kind=Kind.SEEN)
    dated = replace(data, times=np.random.default_rng(0).integers(50, size=len(data)))
    [(train, test)] = split_rounds(dated, Split.TIME, 0.2, 5, 0)
    assert test.times.min() > train.times.max()
    assert len(test) / len(DATA) == pytest.approx(0.2, abs=0.03)
    assert len(train.seen) == (dated.seen.times < test.times.min()).sum() > 0
    with pytest.raises(PenchantError, match="times are missing"):
        next(split_rounds(DATA, Split.TIME, 0.2, 5, 0))


def test_recorded_metrics_come_from_ratings_that_the_model_had_not_seen():
    """Pure noise can be memorised but not predicted, so any leak shows as skill."""
    data = generate(300, 200, 12_000).data
    noise = replace(data, values=np.random.default_rng(0).permutation(data.values))
    for kind in ({}, {"preset": "paper", "penalty": 0.01}):
        metrics = trained(noise, **kind).record["metrics"]
        assert metrics["model"]["rmse"] > 0.995 * metrics["mean"]["rmse"]


def test_the_interval_covers_four_in_five():
    train, test = split(generate(1500, 600, 60_000).data)
    assert 0.77 <= interval_coverage(trained(train).model.predict_many(test.users, test.items), test) <= 0.83


def test_the_commands_evaluate_train_and_tune(installation, tmp_path):
    rows = zip(DATA.users, DATA.items, DATA.values, strict=True)
    (tmp_path / "ratings.csv").write_text(
        "user,item,rating\n" + "".join(f"u{u},i{i},{r}\n" for u, i, r in rows)
    )
    installation.run("import", tmp_path / "ratings.csv")

    report = json.loads(installation.run("evaluate", "--split", "k-fold", "--folds", "2", "--json").stdout)
    assert len(report["rounds"]) == 2
    assert report["mean"]["model"]["rmse"] < report["mean"]["mean"]["rmse"]
    table = installation.run("evaluate").stdout
    assert all(word in table for word in ("RMSE", "NDCG@10", "biases", "popularity"))

    assert "rank=5" in installation.run("train", "--algorithm", "elfm-degdo", "--set", "rank=5").stdout
    assert "Version 2" in installation.run("tune").stdout
    assert "NAME=VALUE" in installation.run("train", "--set", "rank", check=False).stderr
