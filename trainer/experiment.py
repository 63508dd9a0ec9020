"""Whole trainings, each served by a Recommender and measured on test events that it never saw."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from penchant.interactions import Interactions
from penchant.items import ItemColumns
from penchant.model.query import Query
from penchant.progress import ReportProgress
from penchant.recommender.recommender import Recommender
from penchant.trainer.evaluation.metrics import TOP
from penchant.trainer.evaluation.replay import NEVER, Replay, availability
from penchant.trainer.evaluation.validation import Figures, evaluate, evaluate_replay, replayed_lists
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import Workers

_JUDGED_USERS, _QUESTIONS, _FOLDED_IN_EVENTS = 20_000, 10_000, 50_000_000


def run_round(
    known: Interactions,
    test: Interactions,
    whole: Interactions | None,
    request: TrainingRequest,
    workers: Workers,
    report_progress: ReportProgress,
    catalogue: Sequence[ItemColumns],
) -> Figures:
    """With `whole`, the test events are those that follow the known ones there, and they are replayed."""
    model = train(known, request, None, workers, report_progress, lambda: catalogue).model
    recommender = Recommender.of(model, catalogue)
    visible = recommender.catalogue.visible[: known.item_count]
    if whole is not None:
        report_progress("Replaying", 0, 0)
        available_after = np.where(visible, availability(catalogue, known.item_count), NEVER)
        replay = Replay.of(whole, int(test.times.min()) - 1, known.least_like, available_after)
        scorer, questions = (
            recommender.lists.scorer(),
            replay.questions(_QUESTIONS, np.random.default_rng(request.seed)),
        )
        task, lists = replayed_lists(replay, model, scorer, questions, known, {"model": model.ranker})
        estimates = replay.estimates(model, scorer.shifts, _FOLDED_IN_EVENTS)
        return evaluate_replay(replay, known, estimates, questions.users, task, lists).figures
    # A service would not have heard of an item that only test events name.
    is_known = np.bincount(known.items, minlength=known.item_count) > 0
    is_known |= availability(catalogue, known.item_count) < NEVER - 1
    return evaluate(
        recommender.predictor.estimate,
        lambda users, allowed: recommender.lists.best_for_each(users, Query(TOP, allowed)).items,
        visible & is_known,
        known,
        test,
        _JUDGED_USERS,
    ).figures


def mean_figures(rounds: Sequence[Figures]) -> Figures:
    """Each mean is over the rounds that have the figure. A round may have held out no rating, or no like."""
    found: dict[str, dict[str, list[float]]] = {}
    for figures in rounds:
        for name, metrics in figures.items():
            for metric, value in metrics.items():
                found.setdefault(name, {}).setdefault(metric, []).append(value)
    return {name: {metric: fmean(values) for metric, values in own.items()} for name, own in found.items()}
