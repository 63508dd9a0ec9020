"""Compile or load the serving kernels before the first request needs them."""

import numpy as np

from penchant.arrays import NO_KEYS
from penchant.interactions import History, Interactions
from penchant.model.ensemble import Calibration, Ensemble, FactorTable
from penchant.model.fold_in import Prior
from penchant.model.histories import UserHistories
from penchant.model.item_graph import ItemGraph
from penchant.model.kernels.vectors import LANES
from penchant.model.model import Model
from penchant.model.popularity import LivePopularity
from penchant.model.query import Query
from penchant.model.ranker import DEFAULT_RANKER
from penchant.model.search import block_bounds
from penchant.model.terms import NO_TERMS, add_items, remove_items
from penchant.model.trends import NO_TRENDS, DatedEvents
from penchant.scale import Scale


def warm_up() -> None:
    """Ask a model of one user and one item every kind of question."""
    key, one, scale = np.zeros(1, np.int32), np.ones(1, np.float32), Scale(1, 5)
    factors, row = np.zeros((2, 1, LANES), np.float32), np.zeros((1, LANES), np.float32)
    table = FactorTable(factors, np.ones((2, 1), np.float32), np.ones(2, np.int32), np.ones(2, np.float32))
    square = np.eye(LANES, dtype=np.float32)[None]
    graph = ItemGraph(
        key, key, one, np.zeros(2, np.int64), key, one, np.zeros(1, np.uint8), 1.0, 1.0, 1.0, 1.0, 1.0
    )
    model = Model(
        Ensemble(table, one, 0.0, 1.0, Calibration(1.0, 1.0, 1.0, 1.0, 1.0)),
        table,
        Prior(row, row, factors, row, 1.0, square, table.precision_weights, square, 0.0, 1.0, 1.0, 1.0),
        graph,
        NO_TRENDS,
        DEFAULT_RANKER,
        block_bounds(table, graph),
        UserHistories.of(Interactions.of(key, key, one, scale=scale)),
        scale,
    )
    popularity, events = (
        LivePopularity(graph, model.histories, NO_TRENDS),
        DatedEvents(key, key + 1, one, np.ones(1, np.int64)),
    )
    popularity.update(1, popularity.gather(lambda *_: events, key)[0])
    add_items(NO_TERMS, 0, remove_items(NO_TERMS, NO_KEYS), NO_TERMS.of_items)
    profile, scorer, query = (
        model.fold_in(History(key, one)),
        model.scorer(),
        Query(1, np.ones(1, np.bool_), diversity=0.5),
    )
    model.predict(profile, 0)
    model.predict_many(profile, key)
    model.recommend(scorer, profile, query)
    model.score(scorer, profile, key, query)
    model.similar(0, key)
    model.explain(scorer, profile, key, query)
