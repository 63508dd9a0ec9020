"""Every kind of data trains, serves and can be evaluated."""

from dataclasses import replace

import numpy as np
import pytest

from penchant.errors import PenchantError
from penchant.interactions import Kind
from penchant.model.query import Query
from penchant.synthetic import dated, generate
from penchant.times import DAY, UNDATED
from penchant.trainer import rehearsal, training, tuning
from penchant.trainer.algorithms import ranker
from penchant.trainer.evaluation import replay
from penchant.trainer.evaluation.splits import split_rounds
from penchant.trainer.experiment import mean_figures, run_round
from penchant.trainer.options import Split, TrainingOptions, TrainingRequest
from penchant.trainer.training import Previous, train
from penchant.trainer.workers import open_workers
from tests.support.models import as_seen, catalogue_of, dataset, with_rows

DATA = dated(generate(70, 48, 800)).data
ROWS, IS_LATE = np.arange(len(DATA)), DATA.times > np.quantile(DATA.times, 0.75)
REQUEST = TrainingRequest(TrainingOptions(overrides={"sweeps": "3", "members": "2", "epochs": "2"}))
KINDS = {
    "one seen event": as_seen(dataset([(0, 0, 5)], times=DAY)),
    "a few seen events": as_seen(DATA.take(ROWS < 30)),
    "seen events": as_seen(DATA),
    "undated seen events": as_seen(DATA).undated(),
    "seen events and a rating": as_seen(DATA, ROWS != 300),
    "seen events and sixty ratings": as_seen(DATA, ROWS % 13 != 0),
    "undated seen events and sixty ratings": as_seen(DATA, ROWS % 13 != 0).undated(),
    "ratings only of late": as_seen(DATA, DATA.times < np.quantile(DATA.times, 0.95)),
    "no ratings of late": as_seen(DATA, IS_LATE),
    "no likes of late": replace(DATA, values=np.where(IS_LATE, np.float32(1), DATA.values)),
    "only dislikes": replace(DATA, values=np.ones_like(DATA.values)),
    "one item": dataset([(n, 0, 1 + n % 5) for n in range(400)], times=DAY * np.arange(400)),
    "one user": dataset([(0, n, 1 + n % 5) for n in range(400)], times=DAY * np.arange(400)),
    "one instant": replace(DATA, times=np.full(len(DATA), DAY)),
    "one instant of late": replace(
        DATA, times=np.where(IS_LATE & (ROWS % 3 == 0), DATA.times.max() + DAY, DATA.times)
    ),
    "an undated import and a few live events": replace(DATA, times=np.where(ROWS % 200, UNDATED, DATA.times)),
    "an undated import and many live events": replace(DATA, times=np.where(IS_LATE, DATA.times, UNDATED)),
    "seen after being rated": with_rows(
        DATA, DATA.users, DATA.items, kind=Kind.SEEN, times=DATA.times + 300 * DAY
    ),
    "rated after being seen": with_rows(
        DATA, DATA.users, DATA.items, kind=Kind.SEEN, times=DATA.times - 300 * DAY
    ),
    "dates by day": replace(DATA, times=DATA.times // DAY * DAY),
}


@pytest.fixture(autouse=True)
def little_is_enough(monkeypatch):
    """Let small data be tuned on and replayed."""
    for module, name, value in (
        (training, "LEAST_TO_TUNE", 300),
        (tuning, "LEAST_TO_TUNE", 300),
        (replay, "_LEAST_MOMENTS", 10),
        (replay, "_LEAST_PEOPLE", 5),
        (rehearsal, "_LEAST_EXAMPLES", 5),
        (ranker, "_LEAST_STEPS", 5),
    ):
        monkeypatch.setattr(module, name, value)


def train_and_check(data, request=REQUEST, previous=None):
    with open_workers(2) as workers:
        result = train(
            data, request, previous and Previous(previous.model, previous.record, previous.results), workers
        )
    model = result.model
    assert model.predicts_ratings == bool(len(data.ratings))
    assert all(np.isfinite(list(figures.values())).all() for figures in result.record["metrics"].values())
    for profile in map(model.profile, (-1, 0, 5)):
        found = model.recommend(model.scorer(), profile, Query(5, np.ones(data.item_count, bool)))
        assert len({*found.items}) == min(5, data.item_count - len(profile.history.items))
        assert (found.scores > 0).all()
    return result


@pytest.mark.parametrize("kind", KINDS)
def test_odd_data_trains_and_trains_again(kind):
    first = train_and_check(KINDS[kind])
    assert train_and_check(KINDS[kind], previous=first).record["tuning"] == first.record["tuning"]


@pytest.mark.parametrize("is_dated", [True, False])
def test_ratings_may_come_after_a_version_without_any_and_go_again(is_dated):
    data, result = DATA if is_dated else DATA.undated(), None
    for stage in (as_seen(data), replace(data, fresh=np.ones(len(data), bool)), as_seen(data)):
        result = train_and_check(stage, previous=result)
        assert result.rejection_reason is None
        assert result.record["split"] == ("time" if is_dated else "random")
        assert ("rmse" in result.record["metrics"]["model"]) == bool(len(stage.ratings))


@pytest.mark.parametrize("algorithm", ["dwbmf", "elfm-degdo"])
def test_a_papers_model_is_replayed_too(algorithm):
    record = train_and_check(
        DATA, TrainingRequest(TrainingOptions(algorithm, "paper", {"epochs": "5", "sweeps": "3"}))
    ).record
    assert (record["split"], record["tuning"]["found"]) == ("time", {})
    assert {"rmse", "ndcg"} <= record["metrics"]["model"].keys()


@pytest.mark.parametrize("split", [Split.TIME, Split.RANDOM, Split.K_FOLD])
@pytest.mark.parametrize("kind", KINDS)
def test_odd_data_is_evaluated(kind, split):
    data = KINDS[kind]
    if len(data) == 1 or (split == Split.TIME and not np.ptp(data.times)):
        with pytest.raises(PenchantError, match=r"too alike|no events on one side"):
            next(split_rounds(data, split, 0.2, 2, 0))
        return
    with open_workers(2) as workers:
        rounds = [
            run_round(
                known,
                test,
                data if split == Split.TIME else None,
                REQUEST,
                workers,
                lambda *_: None,
                catalogue_of(data),
            )
            for known, test in split_rounds(data, split, 0.2, 2, 0)
        ]
    figures = mean_figures(rounds)
    assert all(np.isfinite(list(one.values())).all() for one in figures.values())
    # These leave no question for a list.
    if kind not in ("one item", "no likes of late", "rated after being seen"):
        assert {name for name, one in figures.items() if "ndcg" in one} == {"model", "popularity"} | (
            {"trending"} if split == Split.TIME else set()
        )


def test_a_mean_is_over_the_rounds_that_have_the_figure():
    rounds = [{"model": {"ndcg": 1}}, {"model": {"ndcg": 0, "rmse": 2}, "mean": {"rmse": 3}}, {"model": {}}]
    assert mean_figures(rounds) == {"model": {"ndcg": 0.5, "rmse": 2}, "mean": {"rmse": 3}}
