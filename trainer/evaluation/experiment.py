"""Whole trainings, each measured on test ratings that it never saw."""

from collections.abc import Callable, Sequence
from statistics import fmean

from penchant.arrays import Mask
from penchant.dataset import Dataset
from penchant.trainer.evaluation.validation import Figures, evaluate
from penchant.trainer.hyperparameters import TrainingRequest
from penchant.trainer.training import train, without_rated_seen
from penchant.trainer.workers import Workers

_JUDGED_USERS = 20_000


def run_round(
    data: Dataset,
    test: Mask,
    request: TrainingRequest,
    workers: Workers,
    report_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Figures:
    known = without_rated_seen(data).take(~test)
    model = train(known, request, None, workers, report_progress).model
    return evaluate(model, known, data.take(test), _JUDGED_USERS).figures


def mean_figures(rounds: Sequence[Figures]) -> Figures:
    return {
        name: {
            metric: fmean(one[name][metric] for one in rounds if metric in one[name]) for metric in metrics
        }
        for name, metrics in rounds[0].items()
    }
