from dataclasses import replace

import numpy as np

from penchant.interactions import Kind
from penchant.model.item_graph import NEXT, has_links
from penchant.model.trends import HALF_LIVES, HANDFUL
from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.times import DAY
from penchant.trainer.algorithms.list_model import fit_list_model, like_threshold
from penchant.trainer.hyperparameters import Hyperparameters
from tests.support.models import dataset, dated_events, links_of, with_rows

DATA = generate(300, 150, 5000).data


def fit_item_graph(data, params):
    return fit_list_model(data, params).graph


def test_the_head_is_ease_and_the_tail_is_cooccurrence():
    graph = fit_item_graph(
        DATA, Hyperparameters(head=100, links=150, link_penalty=20, disliked=0.5, tail=0.3)
    )
    x, picked, ranks = np.zeros((300, 150)), np.zeros((300, 150), int), graph.ranks[DATA.items]
    x[DATA.users, ranks], picked[DATA.users, ranks] = np.interp(DATA.values, [2, 3, 4], [0, 0.5, 1]), 1
    activity = picked.sum(axis=1)
    user_weights = 1 / np.sqrt(np.maximum(activity, 1))
    gram = (x.T * user_weights) @ x * len(DATA) / (user_weights @ activity) + 20 * np.eye(150)
    expected = 0.3 * gram / gram.diagonal()[:, None]
    inverse = np.linalg.inv(gram[:100, :100])
    expected[:100], expected[:100, :100] = 0, -inverse / inverse.diagonal()
    np.fill_diagonal(expected, 0)

    weights, support = links_of(graph)
    kept = weights != 0
    assert kept[:100, :100].sum() == 100 * 99
    assert kept[100:].any(axis=1).all()
    np.testing.assert_allclose(weights[kept], expected[kept], atol=1e-5)
    np.testing.assert_array_equal(support[kept], (picked.T @ picked)[kept].clip(max=255))


def test_pruning_keeps_the_largest_weights():
    whole, _ = links_of(fit_item_graph(DATA, Hyperparameters(links=150)))
    pruned, _ = links_of(fit_item_graph(DATA, Hyperparameters(links=10)))
    np.testing.assert_allclose(np.sort(abs(pruned))[:, -10:], np.sort(abs(whole))[:, -10:])
    assert (np.count_nonzero(pruned, axis=1) == 10).all()


def test_links_are_linear_in_the_data_for_a_huge_catalogue():
    data = generate(3000, 1_000_000, 60_000).data
    assert len(fit_item_graph(data, Hyperparameters(head=100)).targets) < 24 * len(data)


def test_seen_events_make_links_and_dismissals_do_not():
    data = dataset([(user, 0, 5) for user in range(5)], item_count=3)
    data = with_rows(with_rows(data, np.arange(5), 1, kind=Kind.SEEN), np.arange(5), 2, kind=Kind.DISMISSAL)
    weights, _ = links_of(fit_item_graph(data, Hyperparameters()))
    assert weights[0, 1] > 0
    assert not weights[:, 2].any()


def test_links_of_order_lead_forwards_and_need_an_order():
    data = dated_events()
    graph = fit_item_graph(data, Hyperparameters())
    weights = links_of(graph, NEXT)[0][np.ix_(graph.ranks, graph.ranks)]
    # A visit goes through one of eight genres by rising key.
    assert weights.diagonal(8)[:80].mean() > 5 * abs(weights.diagonal(-8)[:80].mean())
    assert not weights.diagonal().any()
    for orderless in (data.undated(), replace(data, times=DAY * (1 + data.users.astype(np.int64)))):
        assert not has_links(fit_item_graph(orderless, Hyperparameters()), NEXT)


def test_trends_count_likes_and_seen_events_but_not_a_few_raters_stars():
    data = dataset([(user, 0, 1 + user % 5) for user in range(40)])
    for item, count, value in ((1, 20, 5), (2, 30, 1), (3, 10, np.nan), (4, 2, 5)):
        kind = Kind.SEEN if np.isnan(value) else Kind.RATING
        data = with_rows(data, np.arange(count), item, value, kind, times=DAY)
    data = with_rows(data, np.arange(2, 5), 4, kind=Kind.SEEN, times=DAY)
    data = with_rows(data, 40 + np.arange(HANDFUL + 2), 5, 5, times=DAY)
    graph, trends = fit_list_model(data, Hyperparameters())
    assert trends.clock == DAY
    assert trends.counts[:, graph.ranks].tolist() == [[0, 20, 0, 10, 3, 2]] * len(HALF_LIVES)


def test_a_like_starts_between_the_ratings_that_people_give():
    assert like_threshold(DATA) == 3.5
    assert like_threshold(dataset([(0, 0, 0), (0, 1, 1)], Scale(0, 1))) == 0.5
    assert like_threshold(dataset([(0, 0, -1), (0, 1, 1)], Scale(-10, 10))) == 0
    assert like_threshold(dataset([(0, 0, 2), (0, 1, 2)])) < 2


def test_a_handful_of_newcomers_count_as_one_first_pick_and_one_person_is_no_trend():
    data = dated_events()
    users, last = data.user_count + np.arange(HANDFUL), data.times.max()
    data_with = with_rows(with_rows(data, users, 0, 5, times=last), 0, data.item_count, 5, times=last)
    before, after = (fit_list_model(one, Hyperparameters()) for one in (data, data_with))
    gain = after.trends.first_picks[after.graph.ranks[0]] - before.trends.first_picks[before.graph.ranks[0]]
    assert 0 < gain < 1.5
    assert not after.trends.counts[:, after.graph.ranks[-1]].any()
