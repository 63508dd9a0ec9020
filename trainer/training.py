"""One whole training: tune if needed, fit, measure, and judge the result."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from penchant.arrays import Mask
from penchant.errors import PenchantError
from penchant.interactions import Interactions
from penchant.model.item_graph import ItemGraph
from penchant.model.model import Model
from penchant.trainer import influence
from penchant.trainer.algorithms.calibration import calibrate, calibrate_like
from penchant.trainer.algorithms.fitting import TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import fit_links
from penchant.trainer.algorithms.member import Member
from penchant.trainer.evaluation import gate
from penchant.trainer.evaluation.refusals import MOST_REFUSALS, Refusals
from penchant.trainer.evaluation.splits import lasting_part, random_part
from penchant.trainer.evaluation.validation import Evaluation, evaluate
from penchant.trainer.hyperparameters import Hyperparameters, Size, hyperparameters_for
from penchant.trainer.options import Preset, TrainingOptions, TrainingRequest
from penchant.trainer.progress import Progress
from penchant.trainer.tuning import has_open_settings, tune
from penchant.trainer.workers import Workers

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
    answers: gate.Answers | None = None
    refusals: Refusals | None = None  # None unless the gate refused the last version


@dataclass(frozen=True, slots=True)
class Trained:
    model: Model
    record: dict[str, Any]
    objection: str | None  # why the background trainer should not activate it
    answers: gate.Answers | None


def train(
    data: Interactions,
    request: TrainingRequest,
    previous: Previous | None,
    workers: Workers,
    report_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> Trained:
    if not len(data.ratings):
        raise PenchantError("There are no ratings to train on. Import or post some first.")
    served, progress = data.without_rated_seen(), Progress(report_progress)
    data = influence.bounded(served)
    ratings = data.ratings
    choice = request.options or (
        TrainingOptions(**previous.record["choice"]) if previous else TrainingOptions()
    )

    tuning = None if request.search else _lasting_tuning(previous, choice, len(ratings))
    if tuning is None:
        found = {}
        if choice.preset != Preset.PAPER and len(ratings) >= _LEAST_TO_TUNE and has_open_settings(choice):
            long = request.search or choice.preset == Preset.BEST
            found = tune(data, choice, request.seed, long, workers, progress)
        tuning = {"found": found, "ratings": len(ratings)}
    recipe = hyperparameters_for(choice, Size.of(data), tuning["found"])

    news = gate.News.of(ratings, previous.model) if previous else None
    judged, fresh = _hold_out(ratings, previous, news, np.random.default_rng([request.seed, 1]))
    problem = TrainingSet.of(data, judged | fresh, recipe.bayesian)
    checked, evaluation, model, members = _fit(
        problem, served, judged, recipe, request.seed, workers, progress
    )
    if not all(np.isfinite(part).all() for part in _numbers_of(model)):
        raise PenchantError(
            "Training gave a model with values that are not numbers, so it was not published."
        )

    metrics = evaluation.figures if evaluation else {}
    # The interval was fitted to these very ratings.
    metrics.get("model", {}).pop("interval_coverage", None)
    record = {
        "choice": asdict(choice),
        "seed": request.seed,
        "settings": recipe.model_dump(),
        "tuning": {"relative_rmse": _relative_rmse(metrics)} | tuning,
        "ratings": len(ratings),
        "held_out": int(judged.sum()),
        "metrics": metrics,
        "member_weights": model.ensemble.mix.tolist(),
        "curves": [np.round(np.sqrt(one.losses) * problem.sample.spread, 4).tolist() for one in members],
    }
    objection = None
    if previous and news and checked and evaluation:
        answers = None if news.have_replaced(previous.record["ratings"]) else previous.answers
        objection = gate.objection(checked, evaluation, previous.model, answers, ratings.take(fresh))
        if objection:
            raters = ratings.users[news.added | news.changed]
            refusals = (previous.refusals or Refusals()).after(raters, len(ratings))
            record["refusals"] = refusals._asdict()
            objection = objection if refusals.counted <= MOST_REFUSALS else None
    return Trained(model, record, objection, gate.Answers.of(evaluation) if evaluation else None)


def _fit(
    problem: TrainingSet,
    served: Interactions,
    judged: Mask,
    recipe: Hyperparameters,
    seed: int,
    workers: Workers,
    progress: Progress,
) -> tuple[Model | None, Evaluation | None, Model, list[Member]]:
    """Return the model that lacks the held-out ratings, its evaluation, the whole one and its members."""
    wholes = [False, True] if judged.any() else [True]
    shared = workers.share(problem)
    running = [
        workers.submit(fit_member, shared, wholes, recipe, seed, index) for index in range(recipe.members)
    ]
    running += [workers.submit(_fit_links, shared, whole, recipe) for whole in wholes]
    results = progress.gather("Fitting", running)
    stages, links = list(zip(*results[: recipe.members], strict=True)), results[recipe.members :]
    checking = workers.submit(_check, shared, judged, stages[0], links[0], recipe) if judged.any() else None
    model = assemble(problem.data, problem.sample, stages[-1], links[-1], recipe, served)
    if checking is None:
        return None, None, model, list(stages[-1])
    [(checked, evaluation)] = progress.gather("Measuring", [checking])
    return checked, evaluation, calibrate_like(model, checked), list(stages[-1])


def _fit_links(problem: TrainingSet, whole: bool, recipe: Hyperparameters) -> ItemGraph:
    return fit_links(problem.part(whole), recipe)


def _check(
    problem: TrainingSet, judged: Mask, members: list[Member], links: ItemGraph, recipe: Hyperparameters
) -> tuple[Model, Evaluation]:
    train, held_out = problem.part(whole=False), problem.data.ratings.take(judged)
    model = calibrate(assemble(train, problem.sample, members, links, recipe), held_out, recipe.bayesian)
    return model, evaluate(model, train, held_out, _JUDGED_USERS)


def _hold_out(
    ratings: Interactions, previous: Previous | None, news: gate.News | None, random: np.random.Generator
) -> tuple[Mask, Mask]:
    """Choose some of all ratings for the metrics, and some of the newest to compare versions on."""
    fresh = np.zeros(len(ratings), np.bool_)
    if len(ratings) < _LEAST_TO_CHECK:
        return fresh, fresh
    count = min(len(ratings) // 10, max(10_000, min(len(ratings) // 100, 50_000)))
    if previous and news:
        added = np.flatnonzero(news.added)
        added = added[gate.is_established(previous.model, ratings.users[added])]
        fresh[added] = random_part(len(added), min(len(added) // 4, 2000), random)
    return lasting_part(ratings.users, ratings.items, count), fresh


def _lasting_tuning(
    previous: Previous | None, choice: TrainingOptions, ratings: int
) -> dict[str, Any] | None:
    """Return what the active version's tuning found, unless the question or the data has changed since."""
    if (
        previous is None
        or previous.refusals is not None
        or TrainingOptions(**previous.record["choice"]) != choice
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
