import numpy as np

from penchant.interactions import Kind
from penchant.scale import Scale
from penchant.synthetic import generate
from penchant.trainer.algorithms.list_model import fit_item_graph, like_threshold
from penchant.trainer.hyperparameters import Hyperparameters
from tests.support.models import dataset, with_rows

DATA = generate(300, 150, 5000).data


def dense(graph):
    """Return the weights and the support by rank."""
    count, sources = (
        len(graph.ranked_items),
        np.repeat(np.arange(len(graph.ranked_items)), np.diff(graph.offsets)),
    )
    weights, support = np.zeros((count, count)), np.zeros((count, count))
    weights[sources, graph.targets], support[sources, graph.targets] = graph.weights, graph.support
    return weights, support


def test_the_head_is_ease_and_the_tail_is_cooccurrence():
    graph = fit_item_graph(
        DATA, Hyperparameters(head=100, links=150, link_penalty=20, disliked=0.5, tail=0.3)
    )
    x = np.zeros((300, 150))
    x[DATA.users, graph.ranks[DATA.items]] = np.where(DATA.values >= 4, 1, 0.5)
    activity = np.count_nonzero(x, axis=1)
    user_weights = 1 / np.sqrt(np.maximum(activity, 1))
    gram = (x.T * user_weights) @ x * len(DATA) / (user_weights @ activity) + 20 * np.eye(150)
    expected = 0.3 * gram / gram.diagonal()[:, None]
    inverse = np.linalg.inv(gram[:100, :100])
    expected[:100], expected[:100, :100] = 0, -inverse / inverse.diagonal()
    np.fill_diagonal(expected, 0)

    weights, support = dense(graph)
    kept = weights != 0
    assert kept[:100, :100].sum() == 100 * 99
    assert kept[100:].any(axis=1).all()
    np.testing.assert_allclose(weights[kept], expected[kept], atol=1e-5)
    np.testing.assert_array_equal(support[kept], ((x.T > 0) @ (x > 0).astype(int))[kept].clip(max=255))


def test_pruning_keeps_the_largest_weights():
    whole, _ = dense(fit_item_graph(DATA, Hyperparameters(links=150)))
    pruned, _ = dense(fit_item_graph(DATA, Hyperparameters(links=10)))
    np.testing.assert_allclose(np.sort(abs(pruned))[:, -10:], np.sort(abs(whole))[:, -10:])
    assert (np.count_nonzero(pruned, axis=1) == 10).all()


def test_links_are_linear_in_the_data_for_a_huge_catalogue():
    data = generate(3000, 1_000_000, 60_000).data
    assert len(fit_item_graph(data, Hyperparameters(head=100)).targets) < 24 * len(data)


def test_seen_events_make_links_and_dismissals_do_not():
    data = dataset([(user, 0, 5) for user in range(5)], item_count=3)
    data = with_rows(with_rows(data, np.arange(5), 1, kind=Kind.SEEN), np.arange(5), 2, kind=Kind.DISMISSAL)
    weights, _ = dense(fit_item_graph(data, Hyperparameters()))
    assert weights[0, 1] > 0
    assert not weights[:, 2].any()


def test_a_like_starts_between_the_ratings_that_people_give():
    assert like_threshold(DATA) == 3.5
    assert like_threshold(dataset([(0, 0, 0), (0, 1, 1)], Scale(0, 1))) == 0.5
    assert like_threshold(dataset([(0, 0, -1), (0, 1, 1)], Scale(-10, 10))) == 0
    assert like_threshold(dataset([(0, 0, 2), (0, 1, 2)])) < 2
