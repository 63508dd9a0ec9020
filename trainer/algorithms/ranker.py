"""Learning a ranker from what people went on to pick.

At each moment of a replay, the candidates are the best few items by each signal. Adam minimises the
cross-entropy between the candidates' shares of the score and the ones that the person liked.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import NO_KEYS, Floats, Keys, Mask
from penchant.model import ranker as rankers
from penchant.model import signals as lanes
from penchant.model.ensemble import FactorTable
from penchant.model.item_graph import LEAST_POPULARITY
from penchant.model.kernels.vectors import LANES, kernel
from penchant.model.model import Model, Profile
from penchant.model.query import Query
from penchant.model.ranker import CONSTANT, CONTEXT, OFF, WEIGHTS, Question, Ranker
from penchant.model.scoring import Scorer, ask, describe_items
from penchant.model.search import BlockBounds, Limits, excluded_bits, search
from penchant.model.signals import Visit
from penchant.trainer.workers import stop_if_abandoned

# How many candidates each signal gives. The others get no weight.
_CANDIDATES = np.zeros(LANES, np.int64)
_CANDIDATES[[lanes.HISTORY, lanes.LIKENESS, lanes.RECENT, lanes.NEXT, lanes.NEAR, lanes.FAR]] = (
    40,
    20,
    25,
    30,
    30,
    50,
)
_CANDIDATES[lanes.ALL_TIME : lanes.AGE] = 20, 15, 20, 50, 40
# What a dislike does is not up to the data, and neither is how far a new item gets.
_UNSEEN_FEATURES = [lanes.AVERSION, lanes.NOVELTY]
_BATCH, _EPOCHS, _LEAST_STEPS, _STEP = 32, 8, 300, 0.02
# The penalty on the squared weights, over the number of moments.
_PENALTY = 6.0
# The loss gains this times -log(correction) of the picked items. Corrections near 1 keep a search short.
_THRIFT = 0.03
_LEAST_NEWCOMERS = 15
# The signals of bestsellers, and how much of their log weights each step of absence takes off.
_BESTSELLING, _RESTRAINT = [lanes.ALL_TIME, lanes.FIRST_PICKS, lanes.TRENDS + 2], 0.4
_ABSENT = np.float32(-1e4)


class Example(NamedTuple):
    context: Floats
    described: Floats  # by `describe_items`, for each candidate
    is_liked: Mask


def example_of(model: Model, scorer: Scorer, profile: Profile, query: Query, liked: Keys) -> Example | None:
    """Return None if no candidate was liked."""
    parts = profile.table, profile.row, profile.asking(query), profile.history.dismissed
    context, items, described = _candidates(scorer, model.bounds, *parts, query.allowed, NO_KEYS)
    is_liked = (items[:, None] == liked).any(axis=1)
    return Example(context, described, is_liked) if is_liked.any() else None


@kernel
def _candidates(
    scorer: Scorer,
    bounds: BlockBounds,
    users: FactorTable,
    user: int,
    visit: Visit,
    dismissed: Keys,
    allowed: Mask,
    ties: Keys,
) -> tuple[Floats, Keys, Floats]:
    question, excluded = ask(scorer, visit), excluded_bits(len(allowed), visit.items, dismissed)
    alone = Question(question.sums, question.terms, np.zeros_like(question.vectors), 0.0, False)
    items, count = np.empty(_CANDIDATES.sum(), np.int32), 0
    for lane in range(LANES):
        if _CANDIDATES[lane] and (lane >= lanes.SUMS or lane < len(question.sums.table)):
            # Popularity orders the items that the signal leaves at 0, or the search would see them all.
            alone.vectors[WEIGHTS + lanes.ALL_TIME], alone.vectors[WEIGHTS + lane] = 1e-15, 1
            limits = Limits(allowed, False, False, ties, 1 << 62, _CANDIDATES[lane])
            found, scores, _ = search(scorer, bounds, alone, users, -1, excluded, limits)
            alone.vectors[WEIGHTS + lane] = 0
            for n, item in enumerate(found):
                items[count], is_new = item, scores[n] > 2 * LEAST_POPULARITY
                for other in items[:count]:
                    is_new &= other != item
                count += is_new
    described = describe_items(scorer, question, users, user, items[:count])
    return question.vectors[:CONTEXT].copy(), items[:count], described


def restrained(ranker: Ranker) -> Ranker:
    """Left to itself, a ranker greets whoever has been away for long with bestsellers.

    Fewer of those foresee as well, and give lists that people know for their own. Newcomers' lists stay.
    """
    log_weights = ranker.log_weights.copy()
    log_weights[rankers.ABSENCE, _BESTSELLING] -= _RESTRAINT
    log_weights[rankers.IS_NEWCOMER, _BESTSELLING] += _RESTRAINT * len(rankers.ABSENCES)
    return ranker._replace(log_weights=log_weights)


class _Batch(NamedTuple):
    """By moment and then by candidate, and standardised."""

    context: Floats
    signals: Floats
    features: Floats
    offsets: Floats  # the part of a log score that is not learned
    targets: Floats


class RankerFit:
    """Each `learn` goes on from the one before."""

    def __init__(self, examples: list[Example], like_exponent: float, random: np.random.Generator) -> None:
        """Take the scales of the inputs from these examples."""
        self._like_exponent, self._random = np.float32(like_exponent), random
        context = np.stack([one.context for one in examples])
        self._knows_newcomers = float(context[:, rankers.IS_NEWCOMER].sum() >= _LEAST_NEWCOMERS)
        self._context_means, self._context_scales = context.mean(axis=0), context.std(axis=0) + 0.1
        self._context_means[CONSTANT], self._context_scales[CONSTANT] = 0, 1
        tops = np.mean([one.described[:, 0].max(axis=0) for one in examples], axis=0)
        self._has_weight = (_CANDIDATES > 0) & (tops > 0)
        self._signal_scales = self._has_weight / np.where(self._has_weight, tops, np.float32(1))
        features = np.concatenate([one.described[:, 1] for one in examples[:: len(examples) // 1000 + 1]])
        self._lows, self._highs = features.min(axis=0), features.max(axis=0)
        self._means, self._scales = (
            features.mean(axis=0),
            (self._highs > self._lows) / (features.std(axis=0) + 0.1),
        )
        self._scales[_UNSEEN_FEATURES] = 0

        def normal(deviation: float, *shape: int) -> Floats:
            return random.normal(0, deviation, shape).astype(np.float32)

        # The signals' log weights; the hidden units' by context and by feature; the output's, and its bias.
        self._weights = [normal(0, CONTEXT, LANES), normal(0.2, CONTEXT, LANES), normal(0.2, LANES, LANES)]
        self._weights += [normal(0.1, LANES), np.ones(1, np.float32)]

    def learn(self, examples: list[Example], share: float = 1.0) -> Ranker:
        """`share` shortens the run and its steps."""
        data, steps = (
            self._stack(examples),
            round(share * max(_EPOCHS * len(examples) / _BATCH, _LEAST_STEPS)),
        )
        penalties = [np.full(one.shape, _PENALTY / len(examples), np.float32) for one in self._weights]
        penalties[0][CONSTANT] /= 10
        penalties[1][CONSTANT] = penalties[-1][:] = 0
        moments = [np.zeros((2, *one.shape), np.float32) for one in self._weights]
        for step in range(steps):
            stop_if_abandoned()
            rows = self._random.integers(len(examples), size=_BATCH)
            gradients, _ = self._gradients(_Batch(*(part[rows] for part in data)))
            rate = (
                share
                * _STEP
                * (1 - step / steps)
                * (1 - 0.999 ** (step + 1)) ** 0.5
                / (1 - 0.9 ** (step + 1))
            )
            for weights, gradient, penalty, (mean, square) in zip(
                self._weights, gradients, penalties, moments, strict=True
            ):
                gradient += 2 * penalty * weights
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                weights -= rate * mean / (np.sqrt(square) + 1e-8)
        return self._ranker(self._gradients(_Batch(*(part[-500:] for part in data)))[1])

    def _stack(self, examples: list[Example]) -> _Batch:
        shape = len(examples), max(len(one.is_liked) for one in examples)
        signals, features = np.zeros((2, *shape, LANES), np.float32)
        offsets, targets = np.full(shape, _ABSENT), np.zeros(shape, np.float32)
        for n, (_, described, is_liked) in enumerate(examples):
            size = len(is_liked)
            signals[n, :size], features[n, :size] = described[:, 0], described[:, 1]
            offsets[n, :size], targets[n, :size] = (
                self._like_exponent * described[:, 0, -1],
                is_liked / is_liked.sum(),
            )
        signals *= self._signal_scales
        np.clip(features, self._lows, self._highs, out=features)
        features -= self._means
        features *= self._scales
        context = (np.stack([one.context for one in examples]) - self._context_means) / self._context_scales
        return _Batch(context, signals, features, offsets, targets)

    def _gradients(self, batch: _Batch) -> tuple[list[Floats], float]:
        """Return the loss's gradients without the penalty, and the picked items' usual correction."""
        (log_weights, by_context, by_feature, output, bias), count = self._weights, len(batch.context)
        features, weights = batch.features.reshape(-1, LANES), np.exp(batch.context @ log_weights)
        picks = (batch.signals @ weights[:, :, None])[:, :, 0] + np.float32(1e-9)
        hidden = (features @ by_feature).reshape(batch.features.shape)
        hidden += (batch.context @ by_context)[:, None]
        np.maximum(hidden, 0, out=hidden)
        corrections = 1 / (1 + np.exp(-np.maximum(hidden @ output + bias, -30)))
        scores = picks * corrections * np.exp(batch.offsets)
        errors = (scores / (scores.sum(axis=1, keepdims=True) + np.float32(1e-35)) - batch.targets) / count
        at_output = (errors - _THRIFT / count * batch.targets) * (1 - corrections)
        at_hidden = (hidden > 0) * at_output[:, :, None]
        gradients = [
            batch.context.T @ (weights * ((errors / picks)[:, None] @ batch.signals)[:, 0]),
            batch.context.T @ (np.ones(picks.shape[1], np.float32) @ at_hidden) * output,
            features.T @ at_hidden.reshape(-1, LANES) * output,
            at_output.ravel() @ hidden.reshape(-1, LANES),
            at_output.sum(keepdims=True)[0],
        ]
        return gradients, float(np.exp((batch.targets * np.log(corrections)).sum() / count))

    def _ranker(self, usual_correction: float) -> Ranker:
        """Fold the standardising into the weights."""
        log_weights, by_context, by_feature, output, bias = self._weights
        log_weights, by_context = (one / self._context_scales[:, None] for one in (log_weights, by_context))
        by_feature = by_feature * self._scales[:, None]
        log_weights[CONSTANT] += (
            np.log(self._signal_scales + ~self._has_weight) - self._context_means @ log_weights
        )
        log_weights *= self._has_weight
        log_weights[CONSTANT, ~self._has_weight] = OFF
        by_context[CONSTANT] -= self._context_means @ by_context + self._means @ by_feature
        network = np.empty((rankers.BY_FEATURE + LANES, LANES), np.float32)
        network[[rankers.LOWS, rankers.HIGHS, rankers.OUTPUT]] = self._lows, self._highs, output
        network[rankers.BY_CONTEXT :] = np.concatenate((by_context, by_feature))
        return Ranker(
            log_weights.astype(np.float32), network, bias.item(), usual_correction, self._knows_newcomers
        )
