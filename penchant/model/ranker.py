"""How an item's signals make its score.

    score = (pick score × correction + novelty) × aversion factor × P(like) ^ exponent
    pick score = Σ weight × signal

The weights follow the context, which is what is known of the person apart from their taste. The correction
is a small neural network on the signals' logarithms. It lies between 0 and 1, as the other two factors do, so
a search can pass over every item whose pick score and novelty are below the list's last score.
"""

import math
from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats
from penchant.model import popularity
from penchant.model import signals as lanes
from penchant.model.item_graph import LEAST_POPULARITY, ItemGraph, is_muted
from penchant.model.kernels.vectors import (
    LANES,
    dot,
    inlined,
    kernel,
    larger,
    load,
    peek,
    poke,
    rough_log2,
    splat,
    store,
    total,
)
from penchant.model.likeness import TermWeights
from penchant.model.popularity import Popularity
from penchant.model.signals import AGE, ALL_TIME, NOVELTY, SUMS, TRENDS, Visit
from penchant.model.sums import Sums, sum_at, top_of
from penchant.times import DAY, MINUTE

# The context: a constant, log(1 + events that are no dislikes), whether there are none, whether this is
# another visit, how many of the times below the person has been away, and log(highest sum) of three signals.
CONSTANT, LENGTH, IS_NEWCOMER, IS_BACK, ABSENCE, _TOPS = range(6)
_TOP_LANES = lanes.HISTORY, lanes.NEXT, lanes.FAR
CONTEXT = _TOPS + len(_TOP_LANES)
# Time counts in steps, so that the pages of a list fit together though they are asked for one after another.
ABSENCES = 30 * MINUTE, DAY, 30 * DAY
# The rows of a network: the range of each feature, the output's weights, and the hidden units' weights.
LOWS, HIGHS, OUTPUT, BY_CONTEXT = range(4)
BY_FEATURE = BY_CONTEXT + CONTEXT
# The rows of a `Question`'s vectors.
CONTEXT_ROW, SCALES, WEIGHTS, _FEATURE_SCALES, _HIDDEN, SIGNALS, FEATURES = (row * LANES for row in range(7))

# A log weight that stands for the weight 0.
OFF = -100.0
# A count is a share of the highest one plus this many, so that one person's event is no strong trend.
_FEW_EVENTS = 5
# Below these values a signal's logarithm levels off.
_FLOORS = np.array(
    [3e-3, 1, 1, 4e-4, 0.02, 6e-3, 6e-3, 0.02, 1e-3, 0.3, 0.3, 0.3, 0.3, 1, 0.02, 0.01], np.float32
)
# An item that is described like the whole history has this share of the strongest signal's highest value.
_NOVELTY = 1.5
# The score halves where the links from dislikes exceed all others by this share of their highest sum.
_AVERSION = 0.2


class Ranker(NamedTuple):
    log_weights: Floats  # (CONTEXT, LANES): a signal's log weight is linear in the context
    network: Floats = np.zeros((0, LANES), np.float32)  # without rows, the correction is 1
    bias: float = 0.0  # of the network's output
    usual_correction: float = 1.0  # of the items that people picked
    knows_newcomers: float = 1.0  # with 0, the default ranker makes their lists


def fixed_ranker(weights: dict[int, float]) -> Ranker:
    log_weights = np.zeros((CONTEXT, LANES), np.float32)
    log_weights[CONSTANT] = OFF
    log_weights[CONSTANT, list(weights)] = np.log(list(weights.values()))
    return Ranker(log_weights)


def _default_ranker() -> Ranker:
    """Without times, this leaves the links from the whole history, popularity and some likeness."""
    recent = [lanes.RECENT, lanes.NEXT, lanes.NEAR, lanes.FAR]
    shared = {ALL_TIME: 1, lanes.FIRST_PICKS: 0.02, TRENDS: 0.15, TRENDS + 1: 0.15, TRENDS + 2: 0.1}
    ranker = fixed_ranker({lanes.HISTORY: 1, lanes.LIKENESS: 0.6} | dict.fromkeys(recent, 1.5) | shared)
    # The last events keep their lead over a long history, and lose some of it while the person is away.
    ranker.log_weights[LENGTH, recent], ranker.log_weights[ABSENCE, [*recent, lanes.LIKENESS]] = 0.5, -0.7
    ranker.log_weights[IS_NEWCOMER, lanes.FIRST_PICKS] = math.log(5)
    return ranker


DEFAULT_RANKER = _default_ranker()
_DEFAULT_LOG_WEIGHTS = DEFAULT_RANKER.log_weights
ALL_TIME_RANKER = fixed_ranker({ALL_TIME: 1})


class Question(NamedTuple):
    """All that goes into one person's pick scores."""

    sums: Sums
    terms: TermWeights
    vectors: Floats  # the last two rows are of the item that was looked at last
    aversion: float
    is_corrected: bool


@kernel
def prepare(
    ranker: Ranker, graph: ItemGraph, counts: Popularity, visit: Visit, sums: Sums, terms: TermWeights
) -> Question:
    vectors, tops = np.zeros(FEATURES + LANES, np.float32), np.zeros(LANES, np.float32)
    length = lanes.history_length(graph, visit.values)
    absence, away = len(ABSENCES), lanes.time_away(graph, visit)
    while absence and away < ABSENCES[absence - 1]:
        absence -= 1
    for lane in range(SUMS):
        tops[lane] = top_of(sums, lane)
    vectors[CONSTANT], vectors[LENGTH], vectors[IS_NEWCOMER] = 1, math.log1p(length), length == 0
    vectors[IS_BACK], vectors[ABSENCE] = absence > 0, absence
    for n, lane in enumerate(_TOP_LANES):
        vectors[_TOPS + n] = math.log(tops[lane] + 3 * _FLOORS[lane])

    is_known = length > 0 or ranker.knows_newcomers > 0
    strongest, is_corrected = LEAST_POPULARITY, is_known and len(ranker.network) > 0
    for lane in range(LANES):
        scale = feature_scale = 1.0
        if SUMS <= lane < AGE:
            tops[lane], unit = counts.tops[lane - SUMS], counts.units[lane - SUMS]
            feature_scale = 1 / (tops[lane] if lane == ALL_TIME else unit)
            scale = 1.0 if lane == ALL_TIME else 1 / (tops[lane] + _FEW_EVENTS * unit)
        log_weight = hidden = 0.0
        for n in range(CONTEXT):
            log_weight += vectors[n] * (
                ranker.log_weights[n, lane] if is_known else _DEFAULT_LOG_WEIGHTS[n, lane]
            )
            hidden += vectors[n] * ranker.network[BY_CONTEXT + n, lane] if is_corrected else 0
        vectors[SCALES + lane], vectors[_FEATURE_SCALES + lane], vectors[_HIDDEN + lane] = (
            scale,
            feature_scale,
            hidden,
        )
        if tops[lane] and log_weight > OFF / 2:
            vectors[WEIGHTS + lane] = scale * math.exp(log_weight)
            strongest = max(strongest, vectors[WEIGHTS + lane] * tops[lane])
    if tops[NOVELTY]:
        vectors[WEIGHTS + NOVELTY] = _NOVELTY * ranker.usual_correction * strongest
    return Question(sums, terms, vectors, _AVERSION * tops[lanes.AVERSION], is_corrected)


@inlined
def read_signals(question: Question, graph: ItemGraph, counts: Popularity, rank: int) -> float:
    """Write an item's signals into the question, and return the bound on its score."""
    vectors, width = question.vectors, counts.table.shape[1]
    is_known = 0 <= rank < width
    for lane in range(SUMS):
        is_void = not is_known or (lane != NOVELTY and lane != lanes.LIKENESS and is_muted(graph, rank))
        poke(vectors, SIGNALS + lane, np.float32(0 if is_void else sum_at(question.sums, lane, rank)))
    for row in range(popularity.FIRST_TIME):
        least = LEAST_POPULARITY if row == popularity.ALL_TIME else 0.0
        poke(
            vectors,
            SIGNALS + SUMS + row,
            np.float32(peek(counts.table, row * width + rank) if is_known else least),
        )
    first_time = peek(counts.table, popularity.FIRST_TIME * width + rank) if is_known else np.inf
    poke(vectors, SIGNALS + AGE, np.float32(max(counts.tops[popularity.FIRST_TIME] - first_time, 0)))
    return dot(vectors, WEIGHTS, vectors, SIGNALS, LANES)


@inlined
def aversion_factor(question: Question) -> float:
    excess = question.vectors[SIGNALS + lanes.AVERSION] - question.vectors[SIGNALS + lanes.HISTORY]
    return question.aversion / (question.aversion + excess) if excess > 0 else 1.0


@inlined
def read_features(question: Question, likeness: float, like_probability: float) -> None:
    """Follow `read_signals` with the network's input."""
    vectors = question.vectors
    vectors[SIGNALS + lanes.FULL_LIKENESS] = likeness
    vectors[SIGNALS + lanes.LIKE_ODDS] = like_probability / (1.01 - like_probability)
    scaled = load(vectors, SIGNALS) * load(vectors, _FEATURE_SCALES)
    for lane in range(LANES):
        poke(vectors, FEATURES + lane, _FLOORS[lane])
    store(vectors, FEATURES, rough_log2(scaled + load(vectors, FEATURES)))


@inlined
def correction(ranker: Ranker, question: Question) -> float:
    """Follow `read_features` with the network's output. Features are held to the range that it knows."""
    vectors, network, zero = question.vectors, ranker.network, splat(0.0)
    features = larger(load(vectors, FEATURES), load(network, LOWS * LANES))
    store(vectors, FEATURES, features - larger(features - load(network, HIGHS * LANES), zero))
    hidden = load(vectors, _HIDDEN)
    for lane in range(LANES):
        hidden += splat(peek(vectors, FEATURES + lane)) * load(network, (BY_FEATURE + lane) * LANES)
    output = total(larger(hidden, zero) * load(network, OUTPUT * LANES)) + ranker.bias
    return 1 / (1 + math.exp(np.float32(-max(output, -30.0))))
