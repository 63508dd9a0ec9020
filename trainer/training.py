"""One whole training: tune if needed, fit, measure, and judge the result."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from penchant.arrays import Mask
from penchant.errors import PenchantError
from penchant.interactions import Interactions
from penchant.model.item_graph import ItemGraph
from penchant.model.model import Model
from penchant.progress import ReportProgress
from penchant.trainer import influence
from penchant.trainer.algorithms.calibration import calibrate, calibrate_like
from penchant.trainer.algorithms.fitting import TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import fit_item_graph
from penchant.trainer.algorithms.member import Member
from penchant.trainer.evaluation import gate
from penchant.trainer.evaluation.splits import hashed_part, random_part
from penchant.trainer.evaluation.validation import Evaluation, evaluate_model
from penchant.trainer.hyperparameters import DataSize, Hyperparameters, hyperparameters_for
from penchant.trainer.options import Preset, TrainingOptions, TrainingRequest
from penchant.trainer.tuning import has_open_settings, tune
from penchant.trainer.workers import Progress, Workers

# With fewer ratings, nothing is held out; with fewer than the second figure, nothing is tuned.
_LEAST_TO_CHECK, _LEAST_TO_TUNE = 50, 2000
# Settings are searched for again when the data has grown or shrunk by this factor, or when the
# held-out RMSE, as a share of the bias baseline's, has risen by this much.
_GROWTH, _DRIFT = 2, 0.03
_JUDGED_USERS = 1500


@dataclass(frozen=True, slots=True)
class Previous:
    """The active version."""

    model: Model
    record: dict[str, Any]
    results: gate.HeldOutResults | None = None
    refusals: gate.Refusals | None = None  # None unless the gate refused the last version


@dataclass(frozen=True, slots=True)
class Trained:
    model: Model
    record: dict[str, Any]
    rejection_reason: str | None  # why the background trainer should not activate it
    results: gate.HeldOutResults | None


def train(
    data: Interactions,
    request: TrainingRequest,
    previous: Previous | None,
    workers: Workers,
    report_progress: ReportProgress = lambda *_: None,
) -> Trained:
    if not len(data.ratings):
        raise PenchantError("There are no ratings to train on. Import or post some first.")
    served, progress = data.without_rated_seen(), Progress(report_progress)
    data = influence.bounded(served)
    ratings = data.ratings
    options = request.options or (
        TrainingOptions(**previous.record["choice"]) if previous else TrainingOptions()
    )

    tuning = None if request.search else _reusable_tuning(previous, options, len(ratings))
    if tuning is None:
        found = {}
        if options.preset != Preset.PAPER and len(ratings) >= _LEAST_TO_TUNE and has_open_settings(options):
            long = request.search or options.preset == Preset.BEST
            found = tune(data, options, request.seed, long, workers, progress)
        tuning = {"found": found, "ratings": len(ratings)}
    params = hyperparameters_for(options, DataSize.of(data), tuning["found"])

    changes = gate.RatingChanges.of(ratings, previous.model) if previous else None
    judged, newest = _hold_out(ratings, previous, changes, np.random.default_rng([request.seed, 1]))
    training_set = TrainingSet.of(data, judged | newest, params.bayesian)
    checked, evaluation, model, members = _fit(
        training_set, served, judged, params, request.seed, workers, progress
    )
    if not all(np.isfinite(part).all() for part in _numbers_of(model)):
        raise PenchantError(
            "Training gave a model with values that are not numbers, so it was not published."
        )

    metrics = evaluation.figures if evaluation else {}
    # The interval was fitted to these very ratings.
    metrics.get("model", {}).pop("interval_coverage", None)
    record = {
        "choice": asdict(options),
        "seed": request.seed,
        "settings": params.model_dump(),
        "tuning": {"relative_rmse": _relative_rmse(metrics)} | tuning,
        "ratings": len(ratings),
        "held_out": int(judged.sum()),
        "metrics": metrics,
        "member_weights": model.ensemble.shares.tolist(),
        "curves": [np.round(np.sqrt(one.losses) * training_set.sample.spread, 4).tolist() for one in members],
    }
    reason = None
    if previous and changes and checked and evaluation:
        before = None if changes.have_replaced(previous.record["ratings"]) else previous.results
        reason = gate.rejection_reason(checked, evaluation, previous.model, before, ratings.take(newest))
        if reason:
            raters = ratings.users[changes.added | changes.changed]
            refusals = (previous.refusals or gate.Refusals()).after(raters, len(ratings))
            record["refusals"] = refusals._asdict()
            reason = reason if refusals.counted <= gate.MOST_REFUSALS else None
    return Trained(model, record, reason, gate.HeldOutResults.of(evaluation) if evaluation else None)


def _fit(
    training_set: TrainingSet,
    served: Interactions,
    judged: Mask,
    params: Hyperparameters,
    seed: int,
    workers: Workers,
    progress: Progress,
) -> tuple[Model | None, Evaluation | None, Model, list[Member]]:
    """Return the model that lacks the held-out ratings, its evaluation, the whole one and its members."""
    wholes = [False, True] if judged.any() else [True]
    shared = workers.share(training_set)
    running = [
        workers.submit(fit_member, shared, wholes, params, seed, index) for index in range(params.members)
    ]
    running += [workers.submit(_fit_item_graph, shared, whole, params) for whole in wholes]
    results = progress.gather("Fitting", running)
    stages, graphs = list(zip(*results[: params.members], strict=True)), results[params.members :]
    checking = workers.submit(_check, shared, judged, stages[0], graphs[0], params) if judged.any() else None
    model = assemble(training_set.data, training_set.sample, stages[-1], graphs[-1], params, served)
    if checking is None:
        return None, None, model, list(stages[-1])
    [(checked, evaluation)] = progress.gather("Measuring", [checking])
    return checked, evaluation, calibrate_like(model, checked), list(stages[-1])


def _fit_item_graph(training_set: TrainingSet, whole: bool, params: Hyperparameters) -> ItemGraph:
    return fit_item_graph(training_set.part(whole), params)


def _check(
    training_set: TrainingSet, judged: Mask, members: list[Member], graph: ItemGraph, params: Hyperparameters
) -> tuple[Model, Evaluation]:
    train, held_out = training_set.part(whole=False), training_set.data.ratings.take(judged)
    model = calibrate(assemble(train, training_set.sample, members, graph, params), held_out, params.bayesian)
    return model, evaluate_model(model, train, held_out, _JUDGED_USERS)


def _hold_out(
    ratings: Interactions,
    previous: Previous | None,
    changes: gate.RatingChanges | None,
    random: np.random.Generator,
) -> tuple[Mask, Mask]:
    """Choose some of all ratings for the metrics, and some of the newest to compare versions on."""
    newest = np.zeros(len(ratings), np.bool_)
    if len(ratings) < _LEAST_TO_CHECK:
        return newest, newest
    count = min(len(ratings) // 10, max(10_000, min(len(ratings) // 100, 50_000)))
    if previous and changes:
        added = np.flatnonzero(changes.added)
        added = added[gate.is_established(previous.model, ratings.users[added])]
        newest[added] = random_part(len(added), min(len(added) // 4, 2000), random)
    return hashed_part(ratings.users, ratings.items, count), newest


def _reusable_tuning(
    previous: Previous | None, options: TrainingOptions, ratings: int
) -> dict[str, Any] | None:
    """Return what the active version's tuning found, unless the question or the data has changed since."""
    if (
        previous is None
        or previous.refusals is not None
        or TrainingOptions(**previous.record["choice"]) != options
    ):
        return None
    tuning: dict[str, Any] = previous.record["tuning"]
    if tuning["ratings"] < _LEAST_TO_TUNE <= ratings:
        return None
    then, now = tuning["relative_rmse"], _relative_rmse(previous.record["metrics"])
    if not 1 / _GROWTH < ratings / tuning["ratings"] < _GROWTH or (then and now and now > then + _DRIFT):
        return None
    return tuning


def _relative_rmse(metrics: dict[str, dict[str, float]]) -> float | None:
    return (
        metrics["model"]["rmse"] / metrics["biases"]["rmse"]
        if metrics and metrics["biases"]["rmse"]
        else None
    )


def _numbers_of(model: Model) -> list[Any]:
    arrays, numbers = model.pack()
    return [array for array in arrays.values() if array.dtype.kind == "f"] + list(numbers.values())
