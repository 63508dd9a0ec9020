from dataclasses import replace

import numpy as np
import pytest

from penchant.synthetic import generate
from penchant.trainer.evaluation.metrics import interval_coverage
from penchant.trainer.evaluation.validation import evaluate
from tests.support.models import dataset, split, trained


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


def test_a_list_may_hold_items_that_training_knows_nothing_of():
    train = dataset([(0, 0, 5), (1, 0, 1), (1, 1, 3)], item_count=3)
    held_out = dataset([(0, 2, 5), (1, 2, 5)])

    def predict(users, items):
        return np.tile([4.0, 3.0, 4.5], (len(users), 1))

    def recommend(users, allowed):
        # Item 2 has no rating, and item 5 is in the catalogue alone.
        return np.array([[5, 1] + [-1] * 8, [2] + [-1] * 9])[users]

    figures = evaluate(predict, recommend, np.ones(3, np.bool_), train, held_out, 100).figures["model"]
    expected = {"rmse": 1, "interval_coverage": 0, "ndcg": 0.5, "recall": 0.5, "coverage": 0.5}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_the_bestsellers_leave_out_what_the_model_may_not_list():
    train, held_out = dataset([(0, 0, 5), (0, 1, 5), (1, 2, 1)]), dataset([(1, 0, 5)])
    stand_ins = (lambda users, items: np.full((1, 3), 3.0), lambda users, allowed: np.full((1, 10), -1))
    for is_allowed in (True, False):
        figures = evaluate(*stand_ins, np.array([is_allowed, True, True]), train, held_out, 100).figures
        assert figures["popularity"]["recall"] == is_allowed
