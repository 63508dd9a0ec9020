from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.interactions import History, Kind
from penchant.model.histories import UserHistories
from penchant.model.popularity import LivePopularity
from penchant.model.query import OverBudget, Query
from penchant.model.ranker import ALL_TIME_RANKER, DEFAULT_RANKER
from penchant.model.scoring import BY_TREND
from penchant.synthetic import dated, generate
from penchant.times import DAY, HOUR
from penchant.trainer.algorithms.list_model import fit_list_model
from penchant.trainer.algorithms.ranker import restrained
from penchant.trainer.hyperparameters import Hyperparameters
from tests.support.models import dated_events, dated_training, events_of, terms_of, trained, with_rows

EVERYTHING = np.ones(700, bool)
LONG_TAIL = generate(2000, 40_000, 60_000)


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
    scorer, query = model.scorer(shifts), Query(k, allowed, offset, groups, include_rated, rank_by)
    found = model.recommend(scorer, profile, query)

    barred = [] if include_rated else profile.history.items
    items = np.setdiff1d(np.flatnonzero(allowed), barred).astype(np.int32)
    scores, _ = model.score(scorer, profile, items, query)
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
        model.recommend(model.scorer(), model.fold_in(history), Query(10, EVERYTHING)).items.tolist()
        for history in (History(), History.of(genre, np.nan), History(dismissed=genre))
    )
    assert not set(genre) & {*watcher, *refuser}
    assert np.mean(planted.item_genres[watcher] == 2) >= 0.5
    kept = [item for item in nobody if item not in genre]
    assert refuser[: len(kept)] == kept


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_lists_for_many_are_the_lists_for_each(rank_by):
    users, model = np.arange(-1, 60, dtype=np.int32), dated_training().model
    data = with_rows(dated_events(), users[1:], users[1:], kind=Kind.SEEN).without_rated_seen()
    data = with_rows(data, users[1:], users[1:] + 1, kind=Kind.DISMISSAL)
    model, scorer = replace(model, histories=UserHistories.of(data)), model.scorer()
    query = Query(65, np.arange(240) < 70, rank_by=rank_by)
    for user, items, scores, ratings, is_personal in zip(
        users.tolist(), *model.recommend_many(scorer, users, query), strict=True
    ):
        expected = model.recommend(scorer, model.profile(user), query)
        assert is_personal == expected.is_personal
        assert items[items >= 0].tolist() == expected.items.tolist()
        np.testing.assert_allclose(scores[items >= 0], expected.scores, rtol=1e-6)
        np.testing.assert_allclose(ratings[items >= 0], expected.ratings, rtol=1e-6)


@pytest.fixture(scope="module")
def long_tailed():
    return trained(LONG_TAIL.data, head=100, sweeps=3, rank=2).model


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
@pytest.mark.parametrize("share", [0.0003, 0.01, 1])
def test_the_search_is_exact_far_into_a_long_tail(long_tailed, share, rank_by):
    model, items = long_tailed, np.arange(41_000, dtype=np.int32)
    allowed = (np.pad(model.item_counts, (0, 1000)) <= 2) & (np.random.default_rng(0).random(41_000) < share)
    allowed[-1] = True
    scorer, query = model.scorer(), Query(20, allowed, include_rated=True, rank_by=rank_by)
    for profile in map(model.profile, range(30)):
        order = np.argsort(-model.score(scorer, profile, items, query)[0], kind="stable")
        found = model.recommend(scorer, profile, query)
        assert found.items.tolist() == order[allowed[order]][:20].tolist()


@pytest.fixture(scope="module")
def with_every_signal(long_tailed):
    """The long tail with order, trends, terms, live events, 1,000 newer items, and some that are muted."""
    data, random = dated(LONG_TAIL).data, np.random.default_rng(0)
    graph, trends = fit_list_model(data, Hyperparameters(head=100))
    model = replace(long_tailed, graph=graph, trends=trends, histories=UserHistories.of(data)).mutable()
    muted = np.flatnonzero(random.random(40_000) < 0.1).astype(np.int32)
    model.mute(muted, np.zeros_like(muted), np.ones(len(muted), bool))
    live, items = LivePopularity(model.graph, model.histories, trends), np.arange(50, 41_000, 450)
    rows = [
        (item, 2000 + user, 5, trends.clock + random.integers(DAY))
        for item in items
        for user in range(random.integers(30))
    ]
    live.update(41_000, live.gather(events_of(rows), items)[0])
    terms = terms_of([set(row) for row in (20_000 ** random.random((41_000, 3))).astype(int).tolist()])
    return model, model.scorer(terms=terms)._replace(popularity=live.now)


@pytest.mark.parametrize("is_learned", [True, False])
def test_the_search_is_exact_with_every_signal(with_every_signal, is_learned):
    (model, scorer), random = with_every_signal, np.random.default_rng(0)
    scorer = scorer._replace(ranker=dated_training().model.ranker if is_learned else DEFAULT_RANKER)
    assert bool(len(scorer.ranker.network)) == is_learned
    items, now, reasons_given = np.arange(41_000, dtype=np.int32), int(model.trends.clock), set()
    carts = [History.of([item], np.nan, now) for item in (40_500, 40_900, 30_000)]
    for history in (History(), *carts, *(model.profile(user).history for user in range(12))):
        profile, at = (
            model.fold_in(history),
            int(history.times.max(initial=0) + random.choice([0, HOUR, 99 * DAY])),
        )
        scores, reasons = model.score(scorer, profile, items, Query(1, EVERYTHING, at=at))
        assert (scores > 0).all()
        order = np.argsort(-scores, kind="stable")
        for k, share in ((10, 1), (300, 1), (10, 0.3), (20, 0.002)):
            allowed = random.random(41_000) < share
            found = model.recommend(scorer, profile, Query(k, allowed, at=at))
            expected = order[allowed[order] & ~np.isin(order, history.items)][:k]
            assert found.items.tolist() == expected.tolist()
            np.testing.assert_allclose(found.scores, scores[expected], rtol=1e-6)
            assert found.is_personal == (reasons[expected] < BY_TREND).any()
            reasons_given |= set(reasons[expected])
    assert len(reasons_given) == 4


def test_a_search_gives_up_past_its_budget(model):
    profile, one_group = model.profile(1), np.zeros(700, np.int64)
    assert len(model.recommend(model.scorer(), profile, Query(10, EVERYTHING, budget=700)).items) == 10
    for query in (Query(100, EVERYTHING, budget=50), Query(10, EVERYTHING, groups=one_group, budget=700)):
        with pytest.raises(OverBudget):
            model.recommend(model.scorer(), profile, query)


@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_muted_items_are_like_unknown_ones_and_the_search_stays_exact(model, rank_by):
    random, items = np.random.default_rng(0), np.arange(701, dtype=np.int32)
    muted, ties = items[:700][random.random(700) < 0.3], random.permutation(items)
    public, shifts = model.mutable(), np.where(np.isin(items, [*muted, 700]), 1, np.inf).astype(np.float32)
    public.mute(muted, np.zeros_like(muted), np.ones(len(muted), bool))
    assert model.item_counts[muted].any()
    scorer, plain = public.scorer(shifts), Query(1, EVERYTHING, rank_by=rank_by)
    for history in (model.profile(user).history for user in range(20)):
        profile, kept = public.fold_in(history), ~np.isin(history.items, muted)
        scores, _ = public.score(scorer, profile, items, plain)
        assert set(scores[muted]) == {scores[700]}
        without = public.fold_in(History(history.items[kept], history.values[kept]))
        np.testing.assert_array_equal(public.score(scorer, without, items, plain)[0], scores)
        for k in (10, 701):
            query = Query(k, np.ones(701, bool), include_rated=True, rank_by=rank_by, ties=ties)
            found = public.recommend(scorer, profile, query)
            assert found.items.tolist() == np.lexsort((ties, -scores))[:k].tolist()


@pytest.mark.parametrize("rating", [1, 5])
def test_lists_are_personal_even_if_every_rating_is_the_same(planted, rating):
    data = replace(planted.data, values=np.full(len(planted.data), rating, np.float32))
    model = trained(data, sweeps=4).model
    fan = model.fold_in(History(np.array([5, 13, 21, 29], np.int32), np.full(4, rating, np.float32)))
    found = model.recommend(model.scorer(), fan, Query(10, EVERYTHING))
    assert np.mean(planted.item_genres[found.items] == 5) >= 0.6


def test_a_mild_dislike_counts_only_beside_other_events_and_a_strong_one_never(model):
    def effect(rating, others):
        history = History.of([3, *range(8, 8 + 8 * others, 8)], [rating, *[5] * others])
        query, neighbour = Query(1, EVERYTHING), model.similar(3, model.interaction_counts()).items[:1]
        return model.explain(model.scorer(), model.fold_in(history), neighbour, query)[0].relevance_effects[0]

    assert effect(2.5, 0) == 0 < effect(2.5, 1) < effect(2.5, 9) < effect(3, 9) < effect(5, 9)
    assert effect(2, 0) < 0
    assert effect(2, 9) <= 0


def test_restraint_lowers_bestsellers_for_those_who_were_away_and_for_nobody_else(model):
    items, scorer = np.arange(700, dtype=np.int32), model.scorer()._replace(ranker=ALL_TIME_RANKER)

    def share_left(history, at):
        profile, query = model.fold_in(history), Query(1, EVERYTHING, at=at)
        before = model.score(scorer, profile, items, query)[0]
        return (
            model.score(scorer._replace(ranker=restrained(scorer.ranker)), profile, items, query)[0] / before
        )[5]

    fan = History.of([3], [5], [0])
    assert share_left(History(), 0) == pytest.approx(1) == share_left(fan, 1000)
    assert 1 > share_left(fan, DAY) > share_left(fan, 40 * DAY)
