from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

from penchant.interactions import History
from penchant.model import signals
from penchant.model.item_graph import AROUND, NEXT, TOGETHER
from penchant.model.popularity import NO_ACTIVITY, LivePopularity
from penchant.model.query import Query
from penchant.model.ranker import ABSENCES, fixed_ranker
from penchant.model.recency import FAR_DECAY, NEAR_DECAY, recency_weights
from penchant.model.scoring import BY_CONTENT, ask
from penchant.times import DAY
from tests.support.models import dated_training, links_of, terms_of

ITEMS = np.arange(240, dtype=np.int32)
QUERY = Query(10, np.ones(240, bool))


@pytest.fixture(scope="module")
def model():
    return dated_training().model


def weights_by_key(graph, kind):
    return links_of(graph, kind)[0][np.ix_(graph.ranks, graph.ranks)]


def liking(model, profile):
    unclipped = replace(model, scale=replace(model.scale, low=-99, high=99))
    _, low, high = unclipped.predict_many(profile, ITEMS).T
    deviation = (high - low) / 2 / model.ensemble.calibration.z_score
    return ndtr(((low + high) / 2 - 3.5) / deviation) ** model.graph.like_exponent


@pytest.mark.parametrize(
    ("lane", "kind", "decay"),
    [
        (signals.HISTORY, TOGETHER, None),
        (signals.RECENT, TOGETHER, FAR_DECAY),
        (signals.NEXT, NEXT, NEAR_DECAY),
        (signals.NEAR, AROUND, NEAR_DECAY),
        (signals.FAR, AROUND, FAR_DECAY),
    ],
)
def test_a_score_is_the_pick_score_times_the_probability_of_a_like(model, lane, kind, decay):
    graph, history = model.graph, History.of([8, 3, 16, 11, 0], [5, 4, np.nan, 3, 5], [1, 2, 3, 3, 4])
    neutral, profile = graph.neutral_strength, model.fold_in(history)
    strengths = np.array([1, 1, neutral, (1 + neutral) / 2, 1])
    if decay:
        strengths *= recency_weights(history.times, decay)
    parts = 2 * strengths[:, None] * weights_by_key(graph, kind)[history.items]
    pick = np.maximum(parts.sum(axis=0), 0) + graph.popularity[graph.ranks]
    scorer = model.scorer()._replace(ranker=fixed_ranker({lane: 2, signals.ALL_TIME: 1}))
    scores, _ = model.score(scorer, profile, ITEMS, QUERY)
    np.testing.assert_allclose(scores, pick * liking(model, profile), rtol=1e-3, atol=1e-7)
    best = model.recommend(scorer, profile, QUERY).items
    effects = [one.relevance_effects for one in model.explain(scorer, profile, best, QUERY)]
    np.testing.assert_allclose(effects, parts.T[best], atol=1e-6)


def test_a_dislike_lifts_nothing_and_lowers_the_items_that_it_links_to(model):
    scorer = model.scorer(terms=terms_of([{item % 8, 8 + item // 16} for item in range(240)]))
    nobody, hater = model.profile(-1), model.fold_in(History.of([8], 1, QUERY.at))
    before, after = (
        model.score(scorer, one._replace(table=nobody.table, row=nobody.row), ITEMS, QUERY)[0]
        for one in (nobody, hater)
    )
    links = weights_by_key(model.graph, TOGETHER)[8]
    np.testing.assert_allclose(after[links <= 0], before[links <= 0], rtol=1e-6)
    factors = (after / before)[np.argsort(-links)[:20]]
    assert factors[0] < 0.5
    assert (np.diff([*factors, 1]) > 0).all()


def test_the_time_of_a_question_counts_only_in_steps(model):
    profile = model.profile(3)

    def scores(absence):
        query = replace(QUERY, at=int(profile.history.times[-1]) + absence)
        return model.score(model.scorer(), profile, ITEMS, query)[0].tolist()

    for start, end in zip((-ABSENCES[0], *ABSENCES), ABSENCES, strict=False):
        assert scores(start) == scores(end - 1) != scores(end)


def test_an_item_without_events_reaches_those_whose_items_it_resembles_and_the_reverse(model):
    described = [{item % 8, 8 + item} for item in range(240)]
    scorer = model.scorer(terms=terms_of([*described, described[100]]))
    query = Query(10, np.ones(241, bool))
    for own, alike in ((100, 240), (240, 100)):
        profile = model.fold_in(History.of([own], 5, query.at))
        assert alike in model.recommend(scorer, profile, query).items
        assert model.score(scorer, profile, np.array([alike], np.int32), query)[1] == BY_CONTENT
    assert 240 not in model.recommend(scorer, model.fold_in(History.of([3], 5, query.at)), query).items


def test_a_dislike_leaves_the_weights_of_the_other_events_and_the_time_away(model):
    times, query = [1, 2, 3, 40 * DAY], Query(10, QUERY.allowed, at=40 * DAY)
    before, after = (
        ask(
            model.scorer(),
            model.fold_in(History.of([3, 11, 19, 5][:size], [5, 4, 5, 1][:size], times[:size])).asking(query),
        )
        for size in (3, 4)
    )
    np.testing.assert_array_equal(after.vectors, before.vectors)
    is_kept = np.arange(signals.SUMS) != signals.AVERSION
    np.testing.assert_array_equal(after.sums.table[is_kept], before.sums.table[is_kept])
    assert after.aversion > before.aversion == 0


def test_hidden_entries_take_no_novelty_from_a_visible_one(model):
    described = [[key + 1] for key in range(240)] + [[4]] * 11
    terms, profile = terms_of(described), model.fold_in(History.of([3], [5]))
    popularity = LivePopularity(model.graph, model.histories, model.trends)
    popularity.update(len(described), NO_ACTIVITY)

    def score(visible):
        scorer = model.scorer(terms=terms._replace(visible=np.arange(251) < visible))
        return model.score(scorer._replace(popularity=popularity.now), profile, ITEMS[:1] + 240, QUERY)[0][0]

    assert score(241) == pytest.approx(score(242), rel=0.01)
    assert score(241) > 2 * score(251)
