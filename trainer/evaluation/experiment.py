"""Whole trainings, each measured on test ratings that it never saw."""

from collections.abc import Callable, Sequence
from statistics import fmean

from penchant.interactions import Interactions
from penchant.trainer.evaluation.validation import Figures, evaluate_model
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import Workers

_JUDGED_USERS = 20_000


def run_round(
    known: Interactions,
    test: Interactions,
    request: TrainingRequest,
    workers: Workers,
    report_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Figures:
    model = train(known, request, None, workers, report_progress).model
    return evaluate_model(model, known, test, _JUDGED_USERS).figures


def mean_figures(rounds: Sequence[Figures]) -> Figures:
    return {
        name: {
            metric: fmean(one[name][metric] for one in rounds if metric in one[name]) for metric in metrics
        }
        for name, metrics in rounds[0].items()
    }
