"""Whole trainings, each served by a Recommender and measured on test ratings that it never saw."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from penchant.interactions import Interactions
from penchant.items import ItemColumns
from penchant.model.query import Query
from penchant.progress import ReportProgress
from penchant.recommender.recommender import Recommender
from penchant.trainer.evaluation.metrics import TOP
from penchant.trainer.evaluation.validation import Figures, evaluate
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import Workers

_JUDGED_USERS = 20_000


def run_round(
    known: Interactions,
    test: Interactions,
    request: TrainingRequest,
    workers: Workers,
    report_progress: ReportProgress,
    catalogue: Sequence[ItemColumns],
) -> Figures:
    recommender = Recommender.of(train(known, request, None, workers, report_progress).model, catalogue)
    # A service would not have heard of an item that only test ratings name.
    is_known = np.bincount(known.items, minlength=len(recommender.catalogue)) > 0
    for page in catalogue:
        is_known[page.keys] |= page.catalogued_at >= 0
    return evaluate(
        recommender.predictor.estimate,
        lambda users, allowed: recommender.lists.best_for_each(users, Query(TOP, allowed)).items,
        (recommender.catalogue.visible & is_known)[: known.item_count],
        known,
        test,
        _JUDGED_USERS,
    ).figures


def mean_figures(rounds: Sequence[Figures]) -> Figures:
    return {
        name: {
            metric: fmean(one[name][metric] for one in rounds if metric in one[name]) for metric in metrics
        }
        for name, metrics in rounds[0].items()
    }
