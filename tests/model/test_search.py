from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

from penchant.interactions import History, Kind
from penchant.model.query import OverBudget, Query
from penchant.synthetic import generate
from tests.support.models import trained, with_rows

EVERYTHING = np.ones(700, bool)


def test_a_score_is_the_pick_score_times_the_probability_of_a_like(model):
    graph, profile, items = model.graph, model.profile(7), np.arange(700, dtype=np.int32)
    weights = np.zeros((700, 700))
    weights[np.repeat(graph.ranked_items, np.diff(graph.offsets)), graph.ranked_items[graph.targets]] = (
        graph.weights
    )
    strengths = np.where(profile.history.values >= 4, 1, graph.dislike_strength)
    pick = np.maximum(strengths @ weights[profile.history.items], 0) + graph.popularity[graph.ranks]
    _, low, high = replace(model, scale=replace(model.scale, low=-99, high=99)).predict_many(profile, items).T
    deviation = (high - low) / 2 / model.ensemble.calibration.z_score
    liking = ndtr(((low + high) / 2 - 3.5) / deviation) ** graph.like_exponent
    np.testing.assert_allclose(model.score(profile, items), pick * liking, rtol=1e-3, atol=1e-7)
    link_effects = model.explain(profile, 16).relevance_effects
    np.testing.assert_allclose(link_effects, strengths * weights[profile.history.items, 16], atol=1e-6)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    user=st.integers(-1, 600),
    k=st.sampled_from([1, 10, 100, 1000]),
    offset=st.integers(0, 30),
    catalogue=st.sampled_from([650, 700, 900]),
    share=st.sampled_from([0.01, 0.5, 1.0]),
    rank_by=st.sampled_from(["relevance", "rating"]),
    include_rated=st.booleans(),
    grouped=st.booleans(),
)
def test_the_search_gives_what_a_full_scan_gives(
    model, user, k, offset, catalogue, share, rank_by, include_rated, grouped
):
    random = np.random.default_rng(user + 1)
    allowed = random.random(catalogue) < share
    groups = random.integers(-20, 30, catalogue, dtype=np.int32) if grouped else None
    shifts, profile = random.standard_normal(catalogue, np.float32), model.profile(user)
    found = model.recommend(profile, Query(k, allowed, offset, groups, include_rated, rank_by), shifts)

    barred = [] if include_rated else profile.history.items
    items = np.setdiff1d(np.flatnonzero(allowed), barred).astype(np.int32)
    scores = model.score(profile, items, rank_by, shifts)
    expected, taken = [], set()
    for item in items[np.argsort(-scores, kind="stable")].tolist():
        group = groups[item] if grouped and groups[item] >= 0 else -1 - item
        if group not in taken:
            expected.append(item)
            taken.add(group)
    assert found.items.tolist() == expected[offset : offset + k]
    np.testing.assert_allclose(
        found.ratings, model.predict_many(profile, found.items, shifts)[:, 0], rtol=1e-6
    )


def test_seen_items_steer_a_list_and_dismissed_ones_only_leave_it(model, planted):
    genre = np.flatnonzero(planted.item_genres == 2).astype(np.int32)[:6]
    nobody, watcher, refuser = (
        model.recommend(model.fold_in(history), Query(10, EVERYTHING)).items.tolist()
        for history in (History(), History(seen=genre), History(dismissed=genre))
    )
    assert not set(genre) & {*watcher, *refuser}
    assert np.mean(planted.item_genres[watcher] == 2) >= 0.5
    kept = [item for item in nobody if item not in genre]
    assert refuser[: len(kept)] == kept


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_lists_for_many_are_the_lists_for_each(planted, rank_by):
    users = np.arange(-1, 60, dtype=np.int32)
    data = with_rows(planted.data, users[1:], users[1:], kind=Kind.SEEN)
    data = with_rows(data, users[1:], users[1:] + 1, kind=Kind.DISMISSAL)
    model, allowed = trained(data, sweeps=4).model, np.arange(700) < 70
    for user, items, scores, ratings in zip(
        users.tolist(), *model.recommend_many(users, 65, allowed, rank_by), strict=True
    ):
        expected = model.recommend(model.profile(user), Query(65, allowed, rank_by=rank_by))
        assert items[items >= 0].tolist() == expected.items.tolist()
        np.testing.assert_allclose(scores[items >= 0], expected.scores, rtol=1e-6)
        np.testing.assert_allclose(ratings[items >= 0], expected.ratings, rtol=1e-6)


@pytest.fixture(scope="module")
def long_tailed():
    return trained(generate(2000, 40_000, 60_000).data, head=100, sweeps=3, rank=2).model


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
@pytest.mark.parametrize("share", [0.0003, 0.01, 1])
def test_the_search_is_exact_far_into_a_long_tail(long_tailed, share, rank_by):
    model, items = long_tailed, np.arange(41_000, dtype=np.int32)
    allowed = (np.pad(model.item_counts, (0, 1000)) <= 2) & (np.random.default_rng(0).random(41_000) < share)
    allowed[-1] = True
    for profile in map(model.profile, range(30)):
        order = np.argsort(-model.score(profile, items, rank_by), kind="stable")
        found = model.recommend(profile, Query(20, allowed, include_rated=True, rank_by=rank_by))
        assert found.items.tolist() == order[allowed[order]][:20].tolist()


def test_a_search_gives_up_past_its_budget(model):
    profile, one_group = model.profile(1), np.zeros(700, np.int64)
    assert len(model.recommend(profile, Query(10, EVERYTHING, budget=700)).items) == 10
    for query in (Query(100, EVERYTHING, budget=50), Query(10, EVERYTHING, groups=one_group, budget=700)):
        with pytest.raises(OverBudget):
            model.recommend(profile, query)


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_muted_items_are_like_unknown_ones_and_the_search_stays_exact(model, rank_by):
    random, items = np.random.default_rng(0), np.arange(701, dtype=np.int32)
    muted, ties = items[:700][random.random(700) < 0.3], random.permutation(items)
    public, shifts = model.mutable(), np.where(np.isin(items, [*muted, 700]), 1, np.inf).astype(np.float32)
    public.mute(muted, np.zeros_like(muted), np.ones(len(muted), bool))
    assert model.item_counts[muted].any()
    for history in (model.profile(user).history for user in range(20)):
        profile, kept = public.fold_in(history), ~np.isin(history.items, muted)
        scores = public.score(profile, items, rank_by, shifts)
        assert set(scores[muted]) == {scores[700]}
        without = public.fold_in(History(history.items[kept], history.values[kept]))
        np.testing.assert_array_equal(public.score(without, items, rank_by, shifts), scores)
        for k in (10, 701):
            query = Query(k, np.ones(701, bool), include_rated=True, rank_by=rank_by, ties=ties)
            found = public.recommend(profile, query, shifts)
            assert found.items.tolist() == np.lexsort((ties, -scores))[:k].tolist()


@pytest.mark.parametrize("rating", [1, 5])
def test_lists_are_personal_even_if_every_rating_is_the_same(planted, rating):
    data = replace(planted.data, values=np.full(len(planted.data), rating, np.float32))
    model = trained(data, sweeps=4).model
    fan = model.fold_in(History(np.array([5, 13, 21, 29], np.int32), np.full(4, rating, np.float32)))
    assert np.mean(planted.item_genres[model.recommend(fan, Query(10, EVERYTHING)).items] == 5) >= 0.6
