"""One whole training: tune if needed, fit, measure, and judge the result."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from penchant.arrays import Mask
from penchant.errors import PenchantError
from penchant.interactions import Interactions
from penchant.model.model import Model
from penchant.progress import ReportProgress
from penchant.trainer import influence
from penchant.trainer.algorithms.fitting import TrainingSet
from penchant.trainer.evaluation import gate
from penchant.trainer.evaluation.splits import judged_kinds, random_part
from penchant.trainer.evaluation.validation import Evaluation, Figures
from penchant.trainer.hyperparameters import DataSize, hyperparameters_for
from penchant.trainer.options import Preset, Split, TrainingOptions, TrainingRequest
from penchant.trainer.rehearsal import ReadCatalogue, Rehearsal, Rehearsed
from penchant.trainer.stages import LEAST_TO_CHECK, fit_and_check, hold_out, start_rehearsal
from penchant.trainer.tuning import LEAST_TO_TUNE, has_open_settings, resized, tune
from penchant.trainer.workers import Progress, Workers

# Settings are searched for again when the data has grown or shrunk by this factor, or when the
# held-out RMSE, as a share of the bias baseline's, has risen by this much.
_GROWTH, _DRIFT = 2, 0.03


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
    read_catalogue: ReadCatalogue = list,
) -> Trained:
    if not len(data.picks):
        raise PenchantError("There are no ratings or seen events to train on.")
    rehearsal, progress = Rehearsal.of(data, read_catalogue), Progress(report_progress)
    served = data.without_rated_seen()
    data = influence.bounded(served)
    ratings, size = data.ratings, DataSize.of(data)
    options = request.options or (
        TrainingOptions(**previous.record["choice"]) if previous else TrainingOptions()
    )

    sizes = {"ratings": len(ratings), "picks": len(data.picks)}
    tuning = None if request.search else _reusable_tuning(previous, options, sizes, rehearsal is not None)
    if tuning is None:
        found = {}
        if options.preset != Preset.PAPER and len(data.picks) >= LEAST_TO_TUNE and has_open_settings(options):
            long = request.search or options.preset == Preset.BEST
            found = tune(data, rehearsal, options, request.seed, long, workers, progress)
        tuning = {"found": found, **sizes, "replayed": rehearsal is not None}
    params = hyperparameters_for(options, size, tuning["found"])

    rehearsing = None
    if rehearsal:
        past_size = DataSize.of(rehearsal.past)
        of_past = hyperparameters_for(options, past_size, resized(tuning["found"], options, size, past_size))
        rehearsing = start_rehearsal(rehearsal, of_past, request.seed, workers, progress)
    changes = gate.RatingChanges.of(ratings, previous.model) if previous else None
    judged, newest = (
        hold_out(data),
        _newest(data, previous, changes, np.random.default_rng([request.seed, 1])),
    )
    training_set = TrainingSet.of(data, judged | newest, params.bayesian)
    checked, evaluation, model, members = fit_and_check(
        training_set, served, judged, params, request.seed, workers, progress
    )
    rehearsed: Rehearsed | None = (
        progress.gather("Learning the ranker", [rehearsing])[0] if rehearsing else None
    )
    if rehearsed:
        model = replace(model, ranker=rehearsed.ranker)
    if not all(np.isfinite(part).all() for part in _numbers_of(model)):
        raise PenchantError(
            "Training gave a model with values that are not numbers, so it was not published."
        )

    metrics = _metrics(evaluation, rehearsed)
    # The interval was fitted to these very ratings.
    metrics.get("model", {}).pop("interval_coverage", None)
    spread = training_set.sample.spread if training_set.sample else 0
    record = {
        "choice": asdict(options),
        "seed": request.seed,
        "settings": params.model_dump(),
        "tuning": {"relative_rmse": _relative_rmse(metrics)} | tuning,
        "ratings": len(ratings),
        "picks": len(ratings) + len(data.seen),
        "split": Split.TIME if rehearsed else Split.RANDOM,
        "held_out": rehearsal.judging.event_count if rehearsal else int(judged.sum()),
        "metrics": metrics,
        "ranker": "learned" if len(model.ranker.network) else "default",
        "member_weights": model.ensemble.shares.tolist()[: len(members)],
        "curves": [np.round(np.sqrt(one.losses) * spread, 4).tolist() for one in members],
    }
    reason = None
    if previous and changes and checked and evaluation:
        before = None if changes.have_replaced(previous.record["ratings"]) else previous.results
        fresh = ratings.take(newest[: len(ratings)])
        reason = gate.rejection_reason(checked, evaluation, previous.model, before, fresh)
        reason = reason or (rehearsed and gate.replay_rejection_reason(rehearsed.evaluation, previous.model))
        if reason:
            seen = judged_kinds(data).seen
            users = np.append(ratings.users[changes.added | changes.changed], seen.users[seen.fresh])
            refusals = (previous.refusals or gate.Refusals()).after(users, len(ratings) + len(seen))
            record["refusals"] = refusals._asdict()
            reason = reason if refusals.counted <= gate.MOST_REFUSALS else None
    return Trained(model, record, reason, gate.HeldOutResults.of(evaluation) if evaluation else None)


def _metrics(held_out: Evaluation | None, rehearsed: Rehearsed | None) -> Figures:
    """Those of the replay, and of the held-out ratings where the replay has none."""
    figures = held_out.figures if held_out else {}
    if rehearsed is None:
        return figures
    replayed = rehearsed.evaluation.figures
    if rehearsed.evaluation.squared_errors or "biases" not in figures:
        return replayed
    of_ratings = {name: figures["model"][name] for name in figures["biases"]}
    return figures | replayed | {"model": of_ratings | replayed["model"]}


def _newest(
    data: Interactions,
    previous: Previous | None,
    changes: gate.RatingChanges | None,
    random: np.random.Generator,
) -> Mask:
    """Choose some of the newest ratings, to compare versions on."""
    ratings, newest = data.ratings, np.zeros(len(judged_kinds(data)), np.bool_)
    if previous and changes and len(ratings) >= LEAST_TO_CHECK:
        added = np.flatnonzero(changes.added)
        added = added[gate.is_established(previous.model, ratings.users[added])]
        newest[added] = random_part(len(added), min(len(added) // 4, 2000), random)
    return newest


def _reusable_tuning(
    previous: Previous | None, options: TrainingOptions, sizes: dict[str, int], is_replayed: bool
) -> dict[str, Any] | None:
    """Return what the active version's tuning found, unless the question or the data has changed since."""
    if (
        previous is None
        or previous.refusals is not None
        or TrainingOptions(**previous.record["choice"]) != options
    ):
        return None
    tuning: dict[str, Any] = previous.record["tuning"]
    for name, size in sizes.items():
        before = tuning.get(name, tuning["ratings"])
        is_alike = before / _GROWTH < size < before * _GROWTH
        if before < LEAST_TO_TUNE <= size or (before >= LEAST_TO_TUNE and not is_alike):
            return None
    then, now = tuning["relative_rmse"], _relative_rmse(previous.record["metrics"])
    if tuning.get("replayed", False) != is_replayed or (then and now and now > then + _DRIFT):
        return None
    return tuning


def _relative_rmse(metrics: dict[str, dict[str, float]]) -> float | None:
    baseline = metrics.get("biases", {}).get("rmse")
    return metrics["model"]["rmse"] / baseline if baseline else None


def _numbers_of(model: Model) -> list[Any]:
    arrays, numbers = model.pack()
    del arrays["histories.picks.values"]  # a seen event's is NaN
    return [array for array in arrays.values() if array.dtype.kind == "f"] + list(numbers.values())
