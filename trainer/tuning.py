"""Settings that follow the data: a walk along each setting's ladder, judged on a validation part."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from penchant.interactions import Interactions
from penchant.model.item_graph import ItemGraph
from penchant.model.model import Model
from penchant.trainer.algorithms.calibration import calibrate
from penchant.trainer.algorithms.fitting import ALGORITHMS, TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import fit_item_graph
from penchant.trainer.evaluation.metrics import ListTask, clearly_above, errors_of
from penchant.trainer.evaluation.splits import random_part
from penchant.trainer.hyperparameters import DataSize, Hyperparameters, hyperparameters_for
from penchant.trainer.options import Algorithm, TrainingOptions
from penchant.trainer.workers import Progress, Workers

Tuned = dict[str, object]
Ladders = dict[str, Sequence[object]]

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


@dataclass(frozen=True, slots=True)
class _Validation:
    training_set: TrainingSet
    train: Interactions
    held_out: Interactions
    task: ListTask


def has_open_settings(options: TrainingOptions) -> bool:
    names = {*_RATING_LADDERS, "link_penalty", *_LINK_LADDERS, *_SEARCH_LADDERS}
    return not names <= options.overrides.keys() or (
        options.algorithm == Algorithm.AUTO and "algorithm" not in options.overrides
    )


def tune(
    data: Interactions, options: TrainingOptions, seed: int, long: bool, workers: Workers, progress: Progress
) -> Tuned:
    """Return the settings that did better than the preset's. The user's overrides are left alone."""
    random = np.random.default_rng(seed)
    share = MOST_RATINGS / len(data.ratings)
    part = _some_users(data, share, random) if share < 1 else data
    size = DataSize.of(part)
    start = hyperparameters_for(options, size, {})
    training_set = TrainingSet.of(
        part, random_part(size.ratings, min(size.ratings // 8, 150_000), random), start.bayesian
    )
    tuned = _search(training_set, options, size, seed, long, workers, progress)
    if part is not data and isinstance(penalty := tuned.get("link_penalty"), float):
        # Its start grows with the data, and the search says by what factor to leave that.
        tuned["link_penalty"] = (
            penalty / start.link_penalty * hyperparameters_for(options, DataSize.of(data), {}).link_penalty
        )
    return tuned


def _some_users(data: Interactions, share: float, random: np.random.Generator) -> Interactions:
    """Keep whole users, so that each has as much evidence as in all of the data."""
    kept = random.random(data.user_count) < share
    return data.take(kept[data.users])


def _search(
    training_set: TrainingSet,
    options: TrainingOptions,
    size: DataSize,
    seed: int,
    long: bool,
    workers: Workers,
    progress: Progress,
) -> Tuned:
    train, held_out = training_set.part(whole=False), training_set.data.ratings.take(training_set.held_out)
    task = ListTask.of(train, held_out, 10_000 if long else 3000)
    validation = workers.share(_Validation(training_set, train, held_out, task))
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
    graph = workers.share(workers.submit(_item_graph, validation, params().but(head=1, links=1)).result())
    is_wide = size.ratings > _LARGE or (long and not size.is_costly)
    ladders = dict(_LONG_RATING_LADDERS if is_wide else _RATING_LADDERS)
    # ELFM-DEGDO's members come in pairs.
    if options.algorithm == Algorithm.AUTO and params().members % 2 == 0:
        ladders["algorithm"] = tuple(ALGORITHMS)
    if params().bayesian:
        walk(ladders, _rating_trial, graph, seed)

    model = workers.share(workers.submit(_rating_model, validation, graph, seed, params()).result())
    start = params().link_penalty
    penalties = [start * (2.0 if long else 2.5) ** power for power in range(-5, 5)]
    ladders = {"link_penalty": [penalty for penalty in penalties if penalty >= 0.1]} | _LINK_LADDERS
    if params().head >= np.count_nonzero(task.rated):
        del ladders["tail"]
    walk(ladders, _link_trial, model)
    graph = workers.share(workers.submit(_item_graph, validation, params()).result())
    walk(_SEARCH_LADDERS, _search_trial, model, graph, params())
    return tuned


def _item_graph(validation: _Validation, params: Hyperparameters) -> ItemGraph:
    return fit_item_graph(validation.train, params)


def _rating_model(validation: _Validation, graph: ItemGraph, seed: int, params: Hyperparameters) -> Model:
    """Fit one short member. ELFM-DEGDO's is the evolved one, since its other half is like DWBMF's members."""
    index = int(params.algorithm == Algorithm.ELFM_DEGDO)
    members = fit_member(validation.training_set, [False], params, seed, index)
    model = assemble(
        validation.train,
        validation.training_set.sample,
        members,
        graph,
        params.but(algorithm=Algorithm.DWBMF),
    )
    return calibrate(model, validation.held_out, params.bayesian)


def _rating_trial(
    validation: _Validation, graph: ItemGraph, seed: int, params: Hyperparameters
) -> np.ndarray:
    return errors_of(_rating_model(validation, graph, seed, params), validation.held_out) ** 2  # type: ignore[no-any-return]


def _link_trial(validation: _Validation, model: Model, params: Hyperparameters) -> np.ndarray:
    return _list_losses(validation, model, _item_graph(validation, params))


def _search_trial(
    validation: _Validation, model: Model, graph: ItemGraph, fitted: Hyperparameters, params: Hyperparameters
) -> np.ndarray:
    popularity = graph.popularity * np.float32(params.popularity / fitted.popularity)
    return _list_losses(
        validation, model, graph._replace(popularity=popularity, like_exponent=float(params.pickiness))
    )


def _list_losses(validation: _Validation, model: Model, graph: ItemGraph) -> np.ndarray:
    return 1 - validation.task.gains(validation.task.lists_of(replace(model, graph=graph)))  # type: ignore[no-any-return]
