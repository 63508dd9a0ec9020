"""A training's fits, as the workers' tasks: to the past, without the held-out events, and to everything."""

from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from penchant.arrays import Mask
from penchant.interactions import Interactions
from penchant.model.histories import UserHistories
from penchant.model.model import Model
from penchant.trainer.algorithms.calibration import calibrate, calibrate_like
from penchant.trainer.algorithms.fitting import TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import ListModel, fit_list_model
from penchant.trainer.algorithms.member import Member
from penchant.trainer.evaluation.splits import hashed_part, judged_kinds
from penchant.trainer.evaluation.validation import Evaluation, evaluate_model
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.rehearsal import Rehearsal, Rehearsed, rehearse
from penchant.trainer.workers import Progress, Workers

# Of fewer events, nothing is held out.
LEAST_TO_CHECK = 50
_JUDGED_USERS = 1500
# The members of a rehearsal run this share of the sweeps.
_REHEARSAL_SWEEPS = 0.6


def fit_and_check(
    training_set: TrainingSet,
    served: Interactions,
    judged: Mask,
    params: Hyperparameters,
    seed: int,
    workers: Workers,
    progress: Progress,
) -> tuple[Model | None, Evaluation | None, Model, list[Member]]:
    """Return the model that lacks the held-out picks, its evaluation, the whole one and its members.

    What is held out at random has no place in time, so that first model is one of undated events.
    """
    wholes = [False, True] if judged.any() else [True]
    shared = workers.share(training_set)
    members = _start_members(training_set, shared, wholes, params, seed, workers)
    lists = [workers.submit(_fit_lists, shared, whole, params) for whole in wholes]
    progress.gather("Fitting", members + lists)
    first, last = ([one.result()[stage] for one in members] for stage in (0, -1))
    checking = (
        workers.submit(_check, shared, judged, first, lists[0].result(), params) if judged.any() else None
    )
    model = assemble(training_set.data, training_set.sample, last, lists[-1].result(), params, served)
    if checking is None:
        return None, None, model, last
    [(checked, evaluation)] = progress.gather("Measuring", [checking])
    return checked, evaluation, calibrate_like(model, checked), last


def _start_members(
    training_set: TrainingSet,
    shared: TrainingSet,
    wholes: list[bool],
    params: Hyperparameters,
    seed: int,
    workers: Workers,
) -> list[Future[list[Member]]]:
    count = params.members if training_set.sample else 0
    return [workers.submit(fit_member, shared, wholes, params, seed, index) for index in range(count)]


def _fit_lists(training_set: TrainingSet, whole: bool, params: Hyperparameters) -> ListModel:
    return fit_list_model(training_set.part(whole), params, with_order=whole)


def _check(
    training_set: TrainingSet, judged: Mask, members: list[Member], lists: ListModel, params: Hyperparameters
) -> tuple[Model, Evaluation]:
    train, held_out = training_set.part(whole=False).undated(), judged_kinds(training_set.data).take(judged)
    model = calibrate(
        assemble(train, training_set.sample, members, lists, params), held_out.ratings, params.bayesian
    )
    return model, evaluate_model(model, train, held_out, _JUDGED_USERS)


def start_rehearsal(
    rehearsal: Rehearsal, params: Hyperparameters, seed: int, workers: Workers, progress: Progress
) -> Future[Rehearsed]:
    """Fit a model to the past. Its replay then runs beside the fit to all events."""
    params = (
        params.but(sweeps=max(round(_REHEARSAL_SWEEPS * params.sweeps), 2)) if params.bayesian else params
    )
    training_set = TrainingSet.of(rehearsal.past, hold_out(rehearsal.past), params.bayesian)
    shared = workers.share(training_set)
    lists = workers.submit(_fit_lists, shared, True, params)
    running = [lists, *_start_members(training_set, shared, [False], params, seed, workers)]
    _, *members = progress.gather("Fitting the past", running)
    parts = [one for [one] in members], lists.result(), params, seed
    return workers.submit(_rehearse, workers.share(rehearsal), shared, *parts)


def _rehearse(
    rehearsal: Rehearsal,
    training_set: TrainingSet,
    members: list[Member],
    lists: ListModel,
    params: Hyperparameters,
    seed: int,
) -> Rehearsed:
    train, held_out = (
        training_set.part(whole=False),
        judged_kinds(training_set.data).take(training_set.held_out),
    )
    model = calibrate(
        assemble(train, training_set.sample, members, lists, params), held_out.ratings, params.bayesian
    )
    return rehearse(rehearsal, replace(model, histories=UserHistories.of(rehearsal.served)), seed)


def hold_out(data: Interactions) -> Mask:
    """Choose some of the `judged_kinds`, to calibrate and check a model on."""
    judged = judged_kinds(data)

    def part(events: Interactions) -> Mask:
        size = len(events) if len(events) >= LEAST_TO_CHECK else 0
        return hashed_part(events.users, events.items, min(size // 10, max(10_000, min(size // 100, 50_000))))

    return np.append(part(judged.ratings), part(judged.seen))
