"""The benchmarks are not typed and take long, so this is what notices a name that they have lost."""

import importlib
import pkgutil
from math import log2

import numpy as np
import pytest

import benchmarks
from benchmarks import accuracy, sets
from benchmarks.replay.baselines import DAY, Bestsellers, Ease, Trending
from benchmarks.replay.logs import Log
from benchmarks.replay.protocol import NEWCOMERS, RETURNS, WITH_HISTORY, ndcg, plan_rounds, replay
from penchant.synthetic import generate
from penchant.trainer.evaluation.metrics import rating_metrics
from penchant.trainer.evaluation.validation import baseline_predictions

MODULES = [module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")]


@pytest.mark.parametrize("name", MODULES)
def test_it_imports_without_the_peers(name):
    importlib.import_module(name)


def test_the_peers_get_the_split_that_evaluate_uses(tmp_path):
    file = tmp_path / sets.FILES["ml-1m"]
    file.parent.mkdir()
    sets.write_csv(generate(40, 30, 400).data, file)
    [(seed, figures)] = accuracy.evaluations(file, [3], "default")
    train, test = sets.split(sets.load(tmp_path, "ml-1m"), seed=seed)
    errors = baseline_predictions(train, test)["biases"] - test.values
    assert rating_metrics(errors)["rmse"] == pytest.approx(figures["biases"]["rmse"])


class Witness:
    """A contender that notes all it has been handed, at each training and each question."""

    def __init__(self):
        self.events, self.described, self.trainings, self.questions = [], [], [], []

    def observe(self, events, entries):
        self.events += triples(events)
        self.described += entries

    def train(self):
        self.trainings.append(list(self.events))

    def recommend(self, user, time):
        self.questions.append((time, len(self.trainings), list(self.events), list(self.described)))
        return {}


def triples(events):
    return list(zip(events.users.tolist(), events.items.tolist(), events.times.tolist(), strict=True))


def test_a_contender_knows_every_event_before_a_question_and_no_other():
    random = np.random.default_rng(0)
    # Many events share a timestamp, and new items keep arriving.
    times = random.integers(60, size=600)
    rows = zip(random.integers(40, size=600), random.integers(times + 5), times % 5 + 1, times, strict=True)
    log = Log.of(rows, {item: {"title": f"Film {item}"} for item in range(70)})
    rounds, witness = plan_rounds(log.events), Witness()
    replay(log, rounds, witness)

    def before(time):
        return [event for event in triples(log.events) if event[2] < time]

    assert witness.trainings == [before(one.start_time) for one in rounds]
    assert len(witness.questions) > 20
    for time, trainings, events, described in witness.questions:
        assert trainings == sum(one.start_time <= time for one in rounds)
        assert events == before(time)
        assert sorted(described) == sorted({item for _, item, _ in events}) == list(range(len(described)))


@pytest.mark.parametrize(
    ("items", "likes", "expected"),
    [
        ([7, 8, 9], {7}, 1),
        ([7, 8, 9], {9}, 1 / 2),
        ([7, 8, 9], {8, 1}, (1 / log2(3)) / (1 + 1 / log2(3))),
        ([], {1}, 0),
        (list(range(11)), {10}, 0),
        (list(range(10)), set(range(30)), 1),
    ],
)
def test_ndcg(items, likes, expected):
    assert ndcg(items, likes) == pytest.approx(expected)


def test_a_list_cannot_score_twice_with_one_item():
    with pytest.raises(ValueError, match="twice"):
        ndcg([7, 7], {7})


def test_a_replay_judges_likes_and_tells_returns_and_newcomers_apart():
    counts = {"first": 9, "second": 6, "third": 3, "fourth": 2}
    rows = [(f"fan {n}", item, 5, n) for item, count in counts.items() for n in range(count)]
    rows += [("ann", "a flop", 1, 10), ("bob", "a flop", 1, DAY - 60)]
    rows += [
        ("ann", "third", 4, DAY),
        ("bob", "first", 5, DAY),
        ("cy", "second", 5, DAY),
        ("dee", "first", 3, DAY),
        ("fan 8", "a flop", 2, DAY),
        ("fan 8", "second", 2, DAY),
    ]
    log = Log.of(rows, {})
    [result] = replay(log, plan_rounds(log.events), Bestsellers())
    assert result.ndcg == pytest.approx({WITH_HISTORY: 3 / 4, RETURNS: 1 / 2, NEWCOMERS: 1 / log2(3)})


def test_without_ratings_only_the_likes_are_left():
    rows = [("ann", "dune", "1", 1), ("ann", "heat", "4", 2), ("bob", "up", "5", 3), ("ann", "dune", "5", 4)]
    log = Log.of(rows, {item: {"title": item} for _, item, _, _ in rows}, with_ratings=False)
    assert [log.catalogue[item]["title"] for item in log.events.items] == ["heat", "up"]
    assert np.isnan(log.events.ratings).all()
    assert log.scale is None


def lists_for_user_0(peer, rows):
    """Users and items have to be numbered as they first appear."""
    peer.observe(Log.of(rows, {}).events, {})
    peer.train()
    return peer.recommend(0, rows[-1][-1] + 1)


def test_trending_forgets_at_its_half_life():
    rows = [(0, 0, "", 0), (1, 1, "", 1), (2, 1, "", 2), (3, 1, "", 3), (1, 2, "", 10 * DAY)]
    lists = lists_for_user_0(Trending(), rows)
    assert lists["Trending", "half-life 4 d"] == [2, 1]
    assert lists["Trending", "half-life 7 d"] == [1, 2]


def test_ease_on_the_last_few_follows_the_latest_event():
    pairs = [(0, 0), (0, 1), (1, 0), (1, 2), (2, 0), (2, 2), (3, 1), (3, 3)]
    lists = lists_for_user_0(Ease(100, 1), [(*pair, "", time) for time, pair in enumerate(pairs)])
    assert lists["EASE", "λ 100, low ratings 1"] == [2, 3]
    assert lists["EASE on the last few", "λ 100, low ratings 1, last 1"] == [3, 2]
