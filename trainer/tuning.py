"""Settings that follow the data: a walk along each setting's ladder, judged on a validation part.

That part is a replay of what followed the training events, or a random one where events have no order.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from penchant.arrays import NO_FLOATS
from penchant.interactions import Interactions
from penchant.model.model import Model
from penchant.trainer.algorithms.calibration import calibrate
from penchant.trainer.algorithms.fitting import ALGORITHMS, TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import ListModel, fit_list_model
from penchant.trainer.evaluation.metrics import ListTask, clearly_above, errors_of
from penchant.trainer.evaluation.replay import Moments, Replay
from penchant.trainer.evaluation.splits import judged_kinds, random_part
from penchant.trainer.evaluation.validation import replayed_lists
from penchant.trainer.hyperparameters import DataSize, Hyperparameters, hyperparameters_for
from penchant.trainer.options import Algorithm, TrainingOptions
from penchant.trainer.rehearsal import Rehearsal
from penchant.trainer.workers import Progress, Workers

Tuned = dict[str, object]
Ladders = dict[str, Sequence[object]]

# With fewer picks the lists are not tuned, and with fewer ratings the rating model is not.
LEAST_TO_TUNE = 2000
# The search runs a dozen fits or more, so of larger data it takes about this many ratings.
MOST_RATINGS = 10_000_000
# Past this many ratings, higher ranks are worth their cost even in a short search.
_LARGE = 3_000_000
_RATING_LADDERS: Ladders = {"rank": (0, 6, 14, 30), "hints": (False, True), "patience": (6, 20, 1000)}
_LONG_RATING_LADDERS: Ladders = _RATING_LADDERS | {
    "rank": (0, 2, 6, 14, 30, 46, 62),
    "patience": (3, 6, 10, 20, 50, 1000),
}
_LINK_LADDERS: Ladders = {"disliked": (0.25, 0.5, 0.75, 1), "tail": (0.1, 0.3, 1, 2)}
_SEARCH_LADDERS: Ladders = {"pickiness": (0.2, 0.4, 0.7, 1.1, 1.7), "popularity": (0.003, 0.03, 0.15, 0.5, 2)}
_LEAST_PENALTY = 0.1
_LEAST_REPLAYED_RATINGS = 100
_FOLDED_IN_EVENTS = 2_000_000


@dataclass(frozen=True, slots=True)
class _RandomPart:
    training_set: TrainingSet
    train: Interactions
    held_out: Interactions  # the ratings
    task: ListTask

    def calibrated(self, model: Model, params: Hyperparameters) -> Model:
        return calibrate(model, self.held_out, params.bayesian)

    def errors(self, model: Model) -> np.ndarray:
        return errors_of(model, self.held_out)

    def gains(self, model: Model) -> np.ndarray:
        return self.task.gains(self.task.lists_of(model))


@dataclass(frozen=True, slots=True)
class _ReplayedPart:
    training_set: TrainingSet
    train: Interactions
    replay: Replay
    questions: Moments

    def calibrated(self, model: Model, params: Hyperparameters) -> Model:
        return model

    def errors(self, model: Model) -> np.ndarray:
        ratings = self.replay.timeline.values[self.replay.ratings()[0]]
        return self.replay.estimates(model, NO_FLOATS, _FOLDED_IN_EVENTS)[:, 0] - ratings  # type: ignore[no-any-return]

    def gains(self, model: Model) -> np.ndarray:
        parts = model, model.scorer(), self.questions, self.train, {"model": model.ranker}
        task, lists = replayed_lists(self.replay, *parts, with_baselines=False)
        return task.gains(lists["model"])


_Validation = _RandomPart | _ReplayedPart


def has_open_settings(options: TrainingOptions) -> bool:
    names = {*_RATING_LADDERS, "link_penalty", *_LINK_LADDERS, *_SEARCH_LADDERS}
    return not names <= options.overrides.keys() or (
        options.algorithm == Algorithm.AUTO and "algorithm" not in options.overrides
    )


def tune(
    data: Interactions,
    rehearsal: Rehearsal | None,
    options: TrainingOptions,
    seed: int,
    long: bool,
    workers: Workers,
    progress: Progress,
) -> Tuned:
    """Return the settings that did better than the preset's. The user's overrides are left alone."""
    random, whole = np.random.default_rng(seed), rehearsal.past if rehearsal else data.undated()
    if (
        rehearsal
        and len(rehearsal.learning.ratings()[0]) < _LEAST_REPLAYED_RATINGS
        and len(whole.ratings) >= LEAST_TO_TUNE
    ):
        # The ratings are old, and what came since says nothing of how to predict them.
        rehearsal, whole = None, whole.undated()
    share = MOST_RATINGS / len(judged_kinds(whole))
    part = _some_users(whole, share, random) if share < 1 else whole
    size, judged = DataSize.of(part), judged_kinds(part)
    start = hyperparameters_for(options, size, {})
    validation: _Validation
    if rehearsal:
        training_set = TrainingSet.of(part, np.zeros(len(judged), np.bool_), start.bayesian)
        questions = rehearsal.learning.questions(4000 if long else 1500, random)
        validation = _ReplayedPart(training_set, part, rehearsal.learning, questions)
    else:
        held_out = random_part(len(judged), min(len(judged) // 8, 150_000), random)
        held_out[: size.ratings] &= size.ratings >= LEAST_TO_TUNE or len(judged) == size.ratings
        training_set = TrainingSet.of(part, held_out, start.bayesian)
        train, test = training_set.part(whole=False), judged.take(held_out)
        validation = _RandomPart(
            training_set, train, test.ratings, ListTask.of(train, test, 10_000 if long else 3000)
        )
    tuned = _search(validation, options, size, seed, long, workers, progress)
    return resized(tuned, options, size, DataSize.of(data))


def resized(tuned: Tuned, options: TrainingOptions, size: DataSize, other: DataSize) -> Tuned:
    """Carry settings over to data of another size. The link penalty keeps its ratio to the default."""
    if size == other or not isinstance(penalty := tuned.get("link_penalty"), float):
        return tuned
    before, after = (hyperparameters_for(options, one, {}).link_penalty for one in (size, other))
    return tuned | {"link_penalty": max(penalty / before * after, _LEAST_PENALTY)}


def _some_users(data: Interactions, share: float, random: np.random.Generator) -> Interactions:
    """Keep whole users, so that each has as much evidence as in all of the data."""
    kept = random.random(data.user_count) < share
    return data.take(kept[data.users])


def _search(
    part: _Validation,
    options: TrainingOptions,
    size: DataSize,
    seed: int,
    long: bool,
    workers: Workers,
    progress: Progress,
) -> Tuned:
    validation = workers.share(part)
    tuned: Tuned = {}

    # Trials are short, and equally so: with more sweeps, a cheaper member would win for the wrong reason.
    sweeps = max(min(hyperparameters_for(options, size, {}).sweeps * 2 // 3, 80), 2)

    def params(**changes: object) -> Hyperparameters:
        return hyperparameters_for(options, size, tuned | changes).but(sweeps=sweeps)

    def walk(ladders: Ladders, trial: Callable[..., np.ndarray], *arguments: object) -> None:
        """Try both neighbours of each setting at once, and move for as long as one is better."""
        trials: dict[Hyperparameters, Future[np.ndarray]] = {}

        def start(name: str) -> dict[object, Future[np.ndarray]]:
            """Return the trials of a setting's value and then of its neighbours."""
            ladder = ladders[name]
            here = ladder.index(getattr(params(), name))
            candidates = {
                ladder[at]: params(**{name: ladder[at]})
                for at in (here, here - 1, here + 1)
                if 0 <= at < len(ladder)
            }
            trials.update(
                {
                    one: workers.submit(trial, validation, *arguments, one)
                    for one in candidates.values()
                    if one not in trials
                }
            )
            return {option: trials[one] for option, one in candidates.items()}

        names = [name for name in ladders if name not in options.overrides] * (2 if long else 1)
        for name, following in zip_longest(names, names[1:]):
            while True:
                running = start(name)
                # Most settings stay, so a free thread goes ahead with the next one.
                if following:
                    start(following)
                losses = progress.gather(f"Tuning {name}", running.values())
                best = min(range(len(losses)), key=lambda at: losses[at].sum())
                if not clearly_above(losses[0], losses[best], 0, 0.7):
                    break
                tuned[name] = list(running)[best]
                for one in [one for one, future in trials.items() if future.cancel()]:
                    del trials[one]

    # Trials of the rating model make no lists, so the least of list models will do.
    least = workers.share(workers.submit(_list_model, validation, params().but(head=1, links=1)).result())
    is_wide = size.ratings > _LARGE or (long and not size.is_costly)
    ladders = dict(_LONG_RATING_LADDERS if is_wide else _RATING_LADDERS)
    # ELFM-DEGDO's members come in pairs.
    if options.algorithm == Algorithm.AUTO and params().members % 2 == 0:
        ladders["algorithm"] = tuple(ALGORITHMS)
    if params().bayesian and len(part.training_set.data.ratings) >= LEAST_TO_TUNE:
        walk(ladders, _rating_trial, least, seed)

    model = workers.share(workers.submit(_rating_model, validation, least, seed, params()).result())
    start = params().link_penalty
    penalties = [start * (2.0 if long else 2.5) ** power for power in range(-5, 5)]
    ladders = {"link_penalty": [penalty for penalty in penalties if penalty >= _LEAST_PENALTY]}
    if isinstance(part, _ReplayedPart):
        # The ranker that is learned from the replay does the work of the other settings.
        walk(ladders, _link_trial, model)
        return tuned
    # Those of ratings need ratings, and that of the tail needs a tail.
    idle = {"disliked", "pickiness"} if size.ratings < LEAST_TO_TUNE else set()
    idle |= {"tail"} if params().head >= np.count_nonzero(part.task.picked) else set()
    walk(ladders | {name: one for name, one in _LINK_LADDERS.items() if name not in idle}, _link_trial, model)
    lists = workers.share(workers.submit(_list_model, validation, params()).result())
    walk(
        {name: one for name, one in _SEARCH_LADDERS.items() if name not in idle},
        _search_trial,
        model,
        lists,
        params(),
    )
    return tuned


def _list_model(validation: _Validation, params: Hyperparameters) -> ListModel:
    return fit_list_model(validation.train, params, with_order=False)


def _rating_model(validation: _Validation, lists: ListModel, seed: int, params: Hyperparameters) -> Model:
    """Fit one short member. ELFM-DEGDO's is the evolved one, since its other half is like DWBMF's members."""
    index, training_set = int(params.algorithm == Algorithm.ELFM_DEGDO), validation.training_set
    members = fit_member(training_set, [False], params, seed, index) if training_set.sample else []
    model = assemble(
        validation.train, training_set.sample, members, lists, params.but(algorithm=Algorithm.DWBMF)
    )
    return validation.calibrated(model, params)


def _rating_trial(
    validation: _Validation, lists: ListModel, seed: int, params: Hyperparameters
) -> np.ndarray:
    return validation.errors(_rating_model(validation, lists, seed, params)) ** 2  # type: ignore[no-any-return]


def _link_trial(validation: _Validation, model: Model, params: Hyperparameters) -> np.ndarray:
    return 1 - validation.gains(replace(model, graph=_list_model(validation, params).graph))  # type: ignore[no-any-return]


def _search_trial(
    validation: _Validation, model: Model, lists: ListModel, fitted: Hyperparameters, params: Hyperparameters
) -> np.ndarray:
    graph = lists.graph._replace(
        popularity=lists.graph.popularity * np.float32(params.popularity / fitted.popularity),
        like_exponent=float(params.pickiness) if model.predicts_ratings else 0.0,
    )
    return 1 - validation.gains(replace(model, graph=graph))  # type: ignore[no-any-return]
