"""A training's rehearsal: a model of the earlier events, on which a ranker is learned and then judged.

Time runs one way through it. The model is fitted to the events up to a cut. Tuning and the ranker learn from
the replay of the next ones, and the last fifth of that replay gives the version its metrics.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from penchant.interactions import Interactions
from penchant.items import ItemColumns
from penchant.model.model import Model
from penchant.model.ranker import DEFAULT_RANKER, Ranker
from penchant.recommender.recommender import Recommender
from penchant.trainer import influence
from penchant.trainer.algorithms.ranker import Example, RankerFit, example_of, restrained
from penchant.trainer.evaluation.metrics import clearly_above
from penchant.trainer.evaluation.replay import Replay, Situation, availability, choose_cut
from penchant.trainer.evaluation.validation import Evaluation, evaluate_replay, replayed_lists
from penchant.trainer.workers import stop_if_abandoned

ReadCatalogue: TypeAlias = Callable[[], Sequence[ItemColumns]]

_JUDGED_SHARE = 0.2
_QUESTIONS_TO_LEARN, _QUESTIONS_TO_JUDGE = 6000, 1500
_LEAST_EXAMPLES = 100
_FOLDED_IN_EVENTS = 3_000_000


@dataclass(frozen=True, slots=True)
class Rehearsal:
    served: Interactions  # the events up to the cut
    past: Interactions  # those of them to learn from
    learning: Replay
    judging: Replay
    catalogue: Sequence[ItemColumns]

    @classmethod
    def of(cls, events: Interactions, read_catalogue: ReadCatalogue) -> Self | None:
        """Return None if too few events have an order. A pair may have been both seen and rated."""
        if not events.is_dated or (cut := choose_cut((data := influence.bounded(events)).picks)) is None:
            return None
        served, catalogue = events.take(events.times <= cut).without_rated_seen(), read_catalogue()
        past = influence.bounded(served)
        replay = Replay.of(data, cut, past.least_like, availability(catalogue, data.item_count))
        split = int(np.quantile(replay.moments.times, 1 - _JUDGED_SHARE, method="lower"))
        if split == replay.moments.times[-1]:
            split -= 1
        return cls(served, past, replay.until(split), replay.since(split), catalogue)


class Rehearsed(NamedTuple):
    ranker: Ranker
    evaluation: Evaluation


def rehearse(rehearsal: Rehearsal, model: Model, seed: int) -> Rehearsed:
    """Take the model of the past. The ranker goes on to learn from the last moments, once they are judged."""
    random, learning, judging = np.random.default_rng([seed, 2]), rehearsal.learning, rehearsal.judging
    scorer = (
        Recommender.of(model, rehearsal.catalogue).lists.scorer() if rehearsal.catalogue else model.scorer()
    )
    examples: list[Example] = []

    def collect(situation: Situation) -> None:
        stop_if_abandoned()
        if example := example_of(model, *situation):
            examples.append(example)

    for situation in learning.situations(model, scorer, learning.questions(_QUESTIONS_TO_LEARN, random)):
        collect(situation)
    rankers = {"default": DEFAULT_RANKER}
    if len(examples) >= _LEAST_EXAMPLES:
        fit = RankerFit(examples, model.graph.like_exponent, random)
        rankers["learned"] = restrained(fit.learn(examples))
    questions = judging.questions(_QUESTIONS_TO_JUDGE, random)
    task, lists = replayed_lists(judging, model, scorer, questions, rehearsal.past, rankers, collect)
    gains = {name: task.gains(lists[name]) for name in rankers}
    is_learned = "learned" in gains and not clearly_above(gains["default"], gains["learned"], 0, 2)
    lists["model"] = lists["learned" if is_learned else "default"]
    lists = {name: found for name, found in lists.items() if name not in rankers}
    estimates = judging.estimates(model, scorer.shifts, _FOLDED_IN_EVENTS)
    evaluation = evaluate_replay(judging, rehearsal.past, estimates, questions.users, task, lists)
    return Rehearsed(restrained(fit.learn(examples, share=0.5)) if is_learned else DEFAULT_RANKER, evaluation)
