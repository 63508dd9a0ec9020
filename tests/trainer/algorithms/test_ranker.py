import numpy as np
import pytest

from penchant.interactions import History
from penchant.model.query import Query
from penchant.model.ranker import CONTEXT, DEFAULT_RANKER
from penchant.model.scoring import ask, describe_items
from penchant.times import HOUR
from penchant.trainer.algorithms import ranker
from penchant.trainer.algorithms.ranker import Example, RankerFit
from tests.support.models import dated_training, terms_of


@pytest.fixture(scope="module")
def lessons():
    """The model, its scorer, the arguments of some questions, and an example for each.

    No history has a dislike, and no item is new, since what those do is not learned.
    """
    model, random, questions, examples = dated_training().model, np.random.default_rng(0), [], []
    scorer = model.scorer(terms=terms_of([{item % 8, 8 + item // 3} for item in range(100)]))
    for user in range(-1, 40):
        history = model.profile(user).history
        kept = ~(history.values < 3) & (history.items < 100)
        profile = model.fold_in(History(history.items[kept], history.values[kept], history.times[kept]))
        query = Query(1, np.ones(0, bool), at=int(history.times.max(initial=0)) + HOUR * user**2)
        items = random.permutation(100)[: random.integers(20, 30)].astype(np.int32)
        question = ask(scorer, profile.asking(query))
        described = describe_items(scorer, question, profile.table, profile.row, items)
        questions.append((profile, items, query))
        examples.append(Example(question.vectors[:CONTEXT], described, np.arange(len(items)) < 1 + user % 2))
    return model, scorer, questions, examples


def forward(weights, batch):
    """Return the candidates' scores and corrections."""
    log_weights, by_context, by_feature, output, bias = weights
    picks = np.einsum("mcl,ml->mc", batch.signals, np.exp(batch.context @ log_weights))
    hidden = np.maximum(batch.features @ by_feature + (batch.context @ by_context)[:, None], 0)
    corrections = 1 / (1 + np.exp(-(hidden @ output + bias)))
    return picks * corrections * np.exp(batch.offsets), corrections


def test_the_gradients_are_those_of_the_loss(lessons):
    def loss(weights):
        scores, corrections = forward(weights, batch)
        shares, liked = scores / scores.sum(axis=1, keepdims=True), batch.targets > 0
        losses = -np.log(shares[liked]) - ranker._THRIFT * np.log(corrections[liked])
        return batch.targets[liked] @ losses / len(scores)

    (*_, examples), random = lessons, np.random.default_rng(0)
    fit = RankerFit(examples, 0.7, random)
    fit._weights = [random.normal(0, 0.2, one.shape) for one in fit._weights]
    batch = fit._stack(examples)
    batch = batch._make(part.astype(np.float64) for part in batch)
    for at, gradient in enumerate(fit._gradients(batch)[0]):
        for step in random.normal(0, 1e-7, (3, *gradient.shape)):
            up, down = (
                [one + sign * step if n == at else one for n, one in enumerate(fit._weights)]
                for sign in (1, -1)
            )
            assert (gradient * step).sum() == pytest.approx((loss(up) - loss(down)) / 2, rel=1e-3, abs=1e-13)


def test_the_kernel_gives_the_scores_that_the_ranker_was_trained_on(lessons):
    model, scorer, questions, examples = lessons
    # The later examples have features beyond the range of these.
    fit = RankerFit(examples[:10], model.graph.like_exponent, random := np.random.default_rng(0))
    fit._weights = [random.normal(0, 0.2, one.shape).astype(np.float32) for one in fit._weights]
    learned = fit.learn(examples, share=0.02)
    # One newcomer is too few to learn from, so theirs are the default scores.
    np.testing.assert_array_equal(
        *(model.score(scorer._replace(ranker=one), *questions[0])[0] for one in (learned, DEFAULT_RANKER))
    )
    scorer = scorer._replace(ranker=learned._replace(knows_newcomers=1.0))
    expected, corrections = forward(fit._weights, fit._stack(examples))
    assert corrections.std() > 0.02
    for (profile, items, query), row in zip(questions, expected, strict=True):
        np.testing.assert_allclose(
            model.score(scorer, profile, items, query)[0], row[: len(items)], rtol=1e-3
        )
