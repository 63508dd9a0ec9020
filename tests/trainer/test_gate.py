from dataclasses import replace

import numpy as np
import pytest

from penchant.synthetic import generate
from tests.support.models import trained
from trainer.gate import MOST_REFUSALS
from trainer.training import Previous

FRESH = np.random.default_rng(0).random(24_000) < 0.2
DATA = replace(generate(400, 200, 24_000).data, fresh=FRESH)


@pytest.fixture(scope="module")
def active():
    result = trained(DATA.take(~FRESH))
    return Previous(result.model, result.record)


def test_a_sound_version_passes_and_records_its_metrics(active):
    result = trained(DATA, previous=active)
    metrics = result.record["metrics"]
    assert result.objection is None
    assert metrics["model"]["rmse"] < metrics["biases"]["rmse"] < metrics["mean"]["rmse"]
    assert metrics["model"]["ndcg"] > metrics["popularity"]["ndcg"]


def test_a_version_worse_than_the_active_one_is_refused_but_not_for_ever(active):
    assert "the active version's" in trained(DATA, previous=active, rank=0).objection
    assert trained(DATA, previous=replace(active, refusals=MOST_REFUSALS), rank=0).objection is None


def test_a_version_worse_than_the_baselines_is_refused(active):
    stale = replace(DATA, fresh=np.zeros(len(DATA), bool))
    objection = trained(stale, preset="paper", previous=active, epochs=1, step=1e-4).objection
    assert "user and item averages" in objection


def test_an_active_version_gains_nothing_from_ratings_that_it_has_memorised():
    old = DATA.take(~FRESH)
    overfitted = trained(old, preset="paper", penalty=0, draw=0, epochs=150, members=1)
    previous = Previous(overfitted.model, overfitted.record)
    imported_again = replace(old, fresh=np.ones(len(old), bool))
    assert trained(imported_again, previous=previous).objection is None
    assert trained(DATA, previous=previous).objection is None


def test_a_real_change_of_taste_passes(active):
    changed = replace(
        DATA, values=np.where(DATA.items % 2, 6 - DATA.values, DATA.values), fresh=DATA.items % 2 == 1
    )
    assert trained(changed, previous=active).objection is None
