from dataclasses import replace

import numpy as np
import pytest

from penchant.synthetic import generate
from penchant.trainer import tuning
from penchant.trainer.hyperparameters import hyperparameters_for
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import Previous, train
from penchant.trainer.workers import open_workers
from tests.support.models import as_seen, dataset, rmse, split, trained

DATA = generate(200, 100, 4500).data
QUICK = TrainingOptions(overrides={"sweeps": "9", "members": "2"})


def run(data, request, previous=None):
    """Return the result, and whether it searched for settings."""
    stages = []
    with open_workers(2) as workers:
        result = train(data, request, previous, workers, lambda stage, *_: stages.append(stage))
    return result, any(stage.startswith("Tuning") for stage in stages)


@pytest.fixture(scope="module")
def active():
    result, searched = run(DATA, TrainingRequest(QUICK))
    assert searched
    return Previous(result.model, result.record)


def test_a_later_training_keeps_the_options_and_the_settings(active):
    result, searched = run(split(DATA, 0.05)[0], TrainingRequest(), active)
    assert not searched
    assert result.record["choice"] == active.record["choice"]
    assert result.record["tuning"] == active.record["tuning"]


def test_growth_drift_a_refusal_or_a_request_starts_a_new_search(active):
    metrics = active.record["metrics"]
    drifted = metrics | {"model": metrics["model"] | {"rmse": metrics["model"]["rmse"] * 1.2}}
    assert run(generate(400, 100, 9500).data, TrainingRequest(), active)[1]
    assert run(DATA, TrainingRequest(), replace(active, record=active.record | {"metrics": drifted}))[1]
    assert run(DATA, TrainingRequest(), replace(active, refusals=1))[1]
    assert run(DATA, TrainingRequest(search=True), active)[1]
    assert run(DATA, TrainingRequest(replace(QUICK, algorithm="elfm-degdo")), active)[1]


def test_the_first_search_comes_as_soon_as_there_are_enough_ratings():
    small, searched = run(DATA.take(np.arange(len(DATA)) < 1900), TrainingRequest(QUICK))
    assert not searched
    assert run(
        DATA.take(np.arange(len(DATA)) < 2100), TrainingRequest(), Previous(small.model, small.record)
    )[1]


def test_a_few_more_ratings_among_many_seen_events_start_no_search():
    first, searched = run(as_seen(DATA, np.arange(len(DATA)) >= 2), TrainingRequest(QUICK))
    assert searched
    more = as_seen(DATA, np.arange(len(DATA)) >= 9)
    assert not run(more, TrainingRequest(), Previous(first.model, first.record))[1]


def test_tuning_finds_the_rank_that_the_data_needs():
    random = np.random.default_rng(0)
    exact = 3 + 0.11 * random.standard_normal((300, 40)) @ random.standard_normal((40, 200))
    train, test = split(dataset([(*pair, np.clip(value, 1, 5)) for pair, value in np.ndenumerate(exact)]))
    fixed = dict.fromkeys(("disliked", "pickiness", "popularity", "hints"), "1") | {"patience": "20"}
    result, _ = run(
        train, TrainingRequest(TrainingOptions("dwbmf", overrides=QUICK.overrides | fixed), search=True)
    )
    assert result.record["settings"]["rank"] >= 46
    assert rmse(result.model, test) < 0.5 * rmse(trained(train, rank=30).model, test)


def test_of_large_data_the_search_takes_whole_users_and_scales_the_penalty(monkeypatch):
    def search(validation, options, size, *_):
        searched.append(validation.training_set.data)
        return {"link_penalty": 2.5 * hyperparameters_for(options, size, {}).link_penalty}

    searched = []
    monkeypatch.setattr(tuning, "MOST_RATINGS", 1500)
    monkeypatch.setattr(tuning, "_search", search)
    result, _ = run(DATA, TrainingRequest(QUICK))
    kept, counts = (np.bincount(data.users, minlength=200) for data in (*searched, DATA))
    assert 1000 < kept.sum() < 2000
    assert np.array_equal(kept[kept > 0], counts[kept > 0])
    assert result.record["ratings"] == len(DATA)
    assert result.record["settings"]["link_penalty"] == pytest.approx(2.5 * 0.6 * len(DATA) ** 0.5)


def test_an_override_is_not_tuned():
    result, _ = run(DATA, TrainingRequest(replace(QUICK, overrides=QUICK.overrides | {"rank": "3"})))
    assert result.record["settings"]["rank"] == 3


@pytest.mark.parametrize("override", [{"members": "3"}, {"bayesian": "false"}])
def test_tuning_tries_nothing_that_an_override_rules_out(override):
    noise = replace(DATA, values=np.random.default_rng(0).permutation(DATA.values))
    assert run(noise, TrainingRequest(replace(QUICK, overrides=QUICK.overrides | override)))[1]
