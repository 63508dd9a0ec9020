"""One item's score for one person, by relevance or by rating, and the reason for it."""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model import item_graph as links
from penchant.model import signals as lanes
from penchant.model.ensemble import Ensemble, FactorTable, deviation, rating
from penchant.model.item_graph import ItemGraph, is_muted, links_from, rank_of
from penchant.model.kernels.vectors import LANES, copy, inlined, kernel, peek
from penchant.model.likeness import full_likeness, is_new
from penchant.model.popularity import Popularity
from penchant.model.ranker import (
    FEATURES,
    SCALES,
    SIGNALS,
    WEIGHTS,
    Question,
    Ranker,
    aversion_factor,
    correction,
    prepare,
    read_features,
    read_signals,
)
from penchant.model.recency import FAR_DECAY, NEAR_DECAY
from penchant.model.signals import (
    NOVELTY,
    Visit,
    add_up,
    likeness_weights,
    strength_of,
    weight_of,
)
from penchant.model.terms import Terms, likeness_in_words

# The reasons for a score. The first two are personal.
BY_HISTORY, BY_CONTENT, BY_TREND, BY_POPULAR = range(4)
# Where nothing is likely to be liked, the pick score still orders the list.
_LEAST_PROBABILITY = 1e-9


class Scorer(NamedTuple):
    """A model's parts, and what is known now of the items. `Model` explains the shifts."""

    ensemble: Ensemble
    graph: ItemGraph
    ranker: Ranker
    shifts: Floats
    popularity: Popularity
    terms: Terms


@kernel
def ask(scorer: Scorer, visit: Visit) -> Question:
    sums, terms = add_up(scorer.graph, scorer.popularity, scorer.terms, visit)
    return prepare(scorer.ranker, scorer.graph, scorer.popularity, visit, sums, terms)


@inlined
def like_probability(scorer: Scorer, users: FactorTable, user: int, item: int) -> float:
    """That is Φ((prediction - threshold) / deviation). Single precision takes half the time."""
    margin = rating(scorer.ensemble, users, user, item, scorer.shifts) - scorer.graph.like_threshold
    spread = math.sqrt(2) * deviation(scorer.ensemble, users, user, item)
    return max(0.5 * math.erfc(np.float32(-margin / spread)), _LEAST_PROBABILITY)


@inlined
def relevance(
    scorer: Scorer, question: Question, users: FactorTable, user: int, item: int, bound: float, least: float
) -> tuple[float, float]:
    """Follow `read_signals`, which gave the bound, with the score and the correction.

    For a score that is sure to be below `least`, this returns any that is.
    """
    probability = like_probability(scorer, users, user, item)
    factor = aversion_factor(question) * float(
        np.float32(probability) ** np.float32(scorer.graph.like_exponent)
    )
    if not question.is_corrected or bound * factor < least:
        return bound * factor, 1.0
    read_features(question, full_likeness(question.terms, scorer.terms, item), probability)
    corrected = correction(scorer.ranker, question)
    novelty = min(_part(question, NOVELTY), bound)
    return ((bound - novelty) * corrected + novelty) * factor, corrected


@inlined
def _part(question: Question, lane: int) -> float:
    return question.vectors[WEIGHTS + lane] * question.vectors[SIGNALS + lane]  # type: ignore[no-any-return]


@inlined
def reason(question: Question, corrected: float) -> int:
    """Follow `relevance` with the kind of signal that has the largest part in the score."""
    history = _part(question, lanes.HISTORY)
    for lane, _, _ in lanes.RECENT_LINKS:
        history += _part(question, lane)
    content = _part(question, lanes.LIKENESS) + _part(question, NOVELTY) / corrected
    trend = _part(question, lanes.TRENDS) + _part(question, lanes.TRENDS + 1)
    popular = (
        _part(question, lanes.TRENDS + 2)
        + _part(question, lanes.ALL_TIME)
        + _part(question, lanes.FIRST_PICKS)
    )
    if history + content > max(trend, popular):
        return BY_HISTORY if history >= content else BY_CONTENT
    return BY_TREND if trend > popular else BY_POPULAR


@kernel
def score_items(
    scorer: Scorer, question: Question, users: FactorTable, user: int, items: Keys
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each item's score by relevance, the reason for it, and its correction."""
    scores, reasons, corrections = np.empty(len(items)), np.empty(len(items), np.int8), np.empty(len(items))
    for n, item in enumerate(items):
        bound = read_signals(question, scorer.graph, scorer.popularity, rank_of(scorer.graph, item))
        scores[n], corrections[n] = relevance(scorer, question, users, user, item, bound, 0.0)
        reasons[n] = reason(question, corrections[n])
    return scores, reasons, corrections


@kernel
def describe_items(scorer: Scorer, question: Question, users: FactorTable, user: int, items: Keys) -> Floats:
    """Return what a ranker learns from. That is (items, 2, LANES): the signals at weight 1, and the features.

    The first of the two has log P(like) in its last lane.
    """
    found, vectors = np.empty((len(items), 2, LANES), np.float32), question.vectors
    for n, item in enumerate(items):
        read_signals(question, scorer.graph, scorer.popularity, rank_of(scorer.graph, item))
        probability = like_probability(scorer, users, user, item)
        read_features(question, full_likeness(question.terms, scorer.terms, item), probability)
        for lane in range(LANES):
            found[n, 0, lane] = vectors[SCALES + lane] * vectors[SIGNALS + lane]
        found[n, 0, LANES - 1] = math.log(probability)
        copy(found, (2 * n + 1) * LANES, vectors, FEATURES, LANES)
    return found


@inlined
def _link_weight(graph: ItemGraph, kind: int, source: int, rank: int, min_support: int) -> float:
    first, last = links_from(graph, source, kind)
    weight = np.float32(0)
    for link in range(first, last):
        counts = (peek(graph.targets, link) == rank) & (peek(graph.support, link) >= min_support)
        weight += peek(graph.weights, link) * np.float32(counts)
    return weight  # type: ignore[return-value]


@kernel
def relevance_effects(scorer: Scorer, users: FactorTable, user: int, visit: Visit, items: Keys) -> Floats:
    """Return, by item, the part of each of a history's items in its pick score. A dislike's is negative."""
    question, effects = ask(scorer, visit), np.zeros((len(items), len(visit.items)), np.float32)
    for n, corrected in enumerate(score_items(scorer, question, users, user, items)[2]):
        _write_effects(effects[n], scorer, question, visit, items[n], corrected)
    return effects


@kernel
def _write_effects(
    effects: Floats, scorer: Scorer, question: Question, visit: Visit, item: int, corrected: float
) -> None:
    graph, count, rank = scorer.graph, len(visit.items), rank_of(scorer.graph, item)
    near, far = lanes.recent_weights(graph, visit, NEAR_DECAY), lanes.recent_weights(graph, visit, FAR_DECAY)
    (strengths, weights), vectors = likeness_weights(graph, visit, far), question.vectors
    # A new item goes by the closest of the person's items, however old.
    is_listed = 0 <= rank < scorer.popularity.table.shape[1]
    described = strengths if is_listed and is_new(scorer.popularity, rank) else weights
    bound = read_signals(question, graph, scorer.popularity, rank)
    alike, length = np.zeros(count), lanes.history_length(graph, visit.values)
    for n, source in enumerate(visit.items):
        if weight_of(described, count, n):
            alike[n] = weight_of(described, count, n) * likeness_in_words(scorer.terms, source, item) ** 2
        if rank < 0 or is_muted(graph, rank):
            continue
        strength = strength_of(graph, visit.values[n])
        together = _link_weight(graph, links.TOGETHER, source, rank, visit.min_support)
        if visit.values[n] < graph.aversion_threshold and vectors[SIGNALS + lanes.AVERSION]:
            share = max(together, 0) / vectors[SIGNALS + lanes.AVERSION]
            effects[n] = share * bound * (aversion_factor(question) - 1)
        if vectors[SIGNALS + lanes.HISTORY]:
            effects[n] += (
                vectors[WEIGHTS + lanes.HISTORY]
                * lanes.strength_in_history(graph, visit.values[n], length)
                * together
            )
        for lane, kind, is_near in lanes.RECENT_LINKS:
            weight = strength * weight_of(near if is_near else far, count, n)
            if weight and vectors[SIGNALS + lane]:
                link_weight = _link_weight(graph, kind, source, rank, visit.min_support)
                effects[n] += vectors[WEIGHTS + lane] * weight * link_weight
    content, total = _part(question, lanes.LIKENESS) + _part(question, NOVELTY) / corrected, alike.sum()
    for n in range(count if total else 0):
        effects[n] += content * alike[n] / total
