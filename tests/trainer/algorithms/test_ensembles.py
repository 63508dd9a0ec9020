from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from penchant.errors import PenchantError
from penchant.model.query import Query
from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.trainer import stages
from penchant.trainer.algorithms import dwbmf, elfm_degdo
from penchant.trainer.algorithms.fitting import ALGORITHMS
from penchant.trainer.algorithms.sample import Sample
from tests.support.models import dataset, rmse, same_model, split, trained

every_model = pytest.mark.parametrize(
    "kind",
    [(algorithm, preset) for algorithm in ALGORITHMS for preset in ("default", "paper")],
    ids=str,
)
DATA = generate(200, 100, 4000).data


@every_model
def test_a_planted_low_rank_matrix_is_recovered(kind):
    random = np.random.default_rng(0)
    exact = 3 + 0.45 * random.standard_normal((300, 3)) @ random.standard_normal((3, 150))
    noisy = np.clip(exact + random.normal(0, 0.1, exact.shape), 1, 5)
    train, test = split(
        dataset([(*pair, noisy[tuple(pair)]) for pair in np.argwhere(random.random(exact.shape) < 0.6)])
    )
    assert test.values.std() > 0.7
    assert rmse(trained(train, *kind).model, test) < (0.15 if kind[1] == "default" else 0.3)


@every_model
def test_a_seed_gives_one_model_at_any_thread_count(kind):
    one, many, other = (
        trained(DATA, *kind, threads=threads, seed=seed, sweeps=5).model
        for threads, seed in ((1, 0), (5, 0), (1, 1))
    )
    assert same_model(one, many)
    assert not same_model(one, other)


@every_model
@pytest.mark.parametrize(
    "rows",
    [
        [(0, 0, 4)],
        [(3, 7, 1)],
        [(0, item, 1 + item % 5) for item in range(80)],
        [(user, 0, 1 + user % 5) for user in range(80)],
        [(user, user, 1 + user % 5) for user in range(600)],
        [(user, item, 5) for user in range(30) for item in range(20)],
    ],
    ids=["one rating", "unused keys", "one user", "one item", "no overlap", "all alike"],
)
def test_degenerate_data_gives_a_sane_model(kind, rows):
    data = dataset(rows)
    model = trained(data, *kind).model
    for user in (-1, rows[0][0]):
        prediction = model.predict(user, rows[0][1])
        assert 1 <= prediction.low <= prediction.rating <= prediction.high <= 5
    found = model.recommend(model.scorer(), model.profile(-1), Query(5, np.ones(data.item_count, bool)))
    assert len(found.items) == min(5, data.item_count)
    if kind[1] == "default":
        assert model.predict(-1, -1).rating == pytest.approx(data.values.mean(), abs=0.5)


@every_model
def test_the_scale_does_not_matter(kind):
    wide = replace(DATA, values=(DATA.values - 3) * 50, scale=Scale(-100, 100))
    errors = [rmse(trained(train, *kind).model, test) for train, test in (split(DATA), split(wide))]
    assert errors[1] / 50 == pytest.approx(errors[0], rel=0.02)


@pytest.mark.parametrize("size", [0.01, 1, 64])
def test_a_draw_covers_every_user_and_item(size):
    data = generate(500, 2000, 10_000).data
    sample = Sample.of(data, np.zeros(len(data), bool), standardised=False)
    draw = dwbmf.covering_draw(sample, size, np.random.default_rng(0))
    assert all(counts.all() for counts in draw.row_counts())
    assert draw.counts.sum() == max(size * len(data), len(sample.user_keys) + len(sample.item_keys))
    if size == 1:
        assert np.mean(draw.counts > 0) == pytest.approx(1 - 1 / np.e, abs=0.04)


def test_the_half_with_less_loss_weighs_more():
    halves = [SimpleNamespace(losses=[2.0, 1.0]), SimpleNamespace(losses=[5.0, 4.0])]
    beta = np.exp(-0.25) / (np.exp(-0.25) + np.exp(-0.75))
    np.testing.assert_allclose(elfm_degdo.shares(halves), [beta, 1 - beta], rtol=1e-6)
    np.testing.assert_allclose(elfm_degdo.shares(halves * 2), [beta / 2, (1 - beta) / 2] * 2, rtol=1e-6)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_step_that_diverges_is_made_smaller(preset):
    train, test = split(DATA)
    assert rmse(trained(train, preset=preset, step=20).model, test) < test.values.std()


def test_a_training_that_cannot_converge_says_so():
    with pytest.raises(PenchantError, match="diverged"):
        trained(DATA, preset="paper", step=1e9)


def test_a_model_with_a_nan_is_refused(monkeypatch):
    fit = stages.fit_member

    def poisoned(*arguments):
        members = fit(*arguments)
        members[-1].items[3, 4] = np.nan
        return members

    monkeypatch.setattr(stages, "fit_member", poisoned)
    with pytest.raises(PenchantError, match="not numbers"):
        trained(DATA)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rnak": 3}, "rnak is not a hyperparameter"),
        ({"rank": "many"}, "rank=many"),
        ({"members": 3}, "pairs"),
    ],
)
def test_a_bad_hyperparameter_is_named(overrides, message):
    with pytest.raises(PenchantError, match=message):
        trained(DATA, "elfm-degdo", **overrides)
