import numpy as np

from penchant.interactions import History, Interactions, Kind
from penchant.model.query import Query
from penchant.trainer import experiment, rehearsal, stages, training, tuning
from penchant.trainer.evaluation.splits import split_rounds
from penchant.trainer.options import Split, TrainingOptions, TrainingRequest
from penchant.trainer.workers import open_workers
from tests.support.models import (
    as_seen,
    catalogue_of,
    dated_events,
    dated_training,
    same_model,
    trained,
    with_rows,
)

DATA = dated_events()
TUNED = TrainingRequest(
    TrainingOptions("dwbmf", overrides={"sweeps": "4", "members": "2", "hints": "false", "patience": "20"})
)
PAPER = TrainingRequest(TrainingOptions(preset="paper", overrides={"epochs": "5", "members": "2"}))


def test_a_training_on_dated_events_learns_their_order_and_beats_the_baselines():
    model, record = dated_training().model, dated_training().record
    metrics = record["metrics"]
    assert (record["split"], record["ranker"]) == ("time", "learned")
    assert metrics["model"]["ndcg"] > 2 * max(metrics[name]["ndcg"] for name in ("trending", "popularity"))
    assert metrics["model"]["rmse"] < metrics["mean"]["rmse"]
    # A visit goes through one of eight genres by rising key.
    query, followed = Query(3, np.ones(DATA.item_count, bool)), []
    for earlier, last in ((item + 1, item) for item in range(40, 80)):
        profile = model.fold_in(History.of([earlier, last], 5, [query.at - 2000, query.at - 1000]))
        found = model.recommend(model.scorer(), profile, query).items
        followed += list((found > last) & (found % 8 == last % 8))
    assert np.mean(followed) > 0.6


def test_a_seed_gives_one_model_at_any_thread_count():
    alone = trained(DATA, sweeps=6, threads=1)
    assert same_model(alone.model, dated_training().model)
    assert alone.record == dated_training().record


def two_futures(time):
    """Return two sets of events that are the same up to a time.

    In the second, each later event is of another item, which its user had seen long before, and has the
    opposite rating.
    """
    is_later, count = DATA.times > time, DATA.item_count
    others = np.where(is_later, DATA.items + count, DATA.items)
    values = np.where(is_later, np.nan_to_num(6 - DATA.values, nan=5), DATA.values)
    kinds = np.where(is_later, Kind.RATING, DATA.kinds)
    other = Interactions.of(DATA.users, others, values, kinds, DATA.times, scale=DATA.scale)
    seen = DATA.users[is_later], others[is_later]
    return [with_rows(one, *seen, kind=Kind.SEEN, times=DATA.times.min()) for one in (DATA, other)]


def watch(monkeypatch, module, name):
    """Return a list that gains the arguments and the result of each call of a function."""
    function, calls = getattr(module, name), []

    def watched(*arguments):
        calls.append((arguments, function(*arguments)))
        return calls[-1][1]

    monkeypatch.setattr(module, name, watched)
    return calls


def lists_until(time, call):
    (_, _, _, questions, _, rankers, *_), (_, lists) = call
    assert np.count_nonzero(questions.times <= time) > 20
    return {name: lists[name][questions.times <= time] for name in (*rankers, "popularity")}


def test_later_events_reach_neither_the_past_model_nor_tuning_nor_the_rankers_features(monkeypatch):
    time, searches = int(np.quantile(DATA.times, 0.992)), watch(monkeypatch, tuning, "_search")
    trials = [watch(monkeypatch, tuning, name) for name in ("_rating_trial", "_link_trial")]
    rehearsals = watch(monkeypatch, stages, "rehearse")
    examples, replays = (watch(monkeypatch, rehearsal, name) for name in ("example_of", "replayed_lists"))
    losses, earlier, later = [], [], []
    for data in two_futures(time):
        with open_workers(1) as workers:
            training.train(data, TUNED, None, workers)
        losses.append([{arguments[-1]: loss for arguments, loss in calls} for calls in trials])
        earlier.append([example for (*_, query, _), example in examples if query.at <= time])
        later.append(len(examples) - len(earlier[-1]))
        for calls in (*trials, examples):
            calls.clear()

    assert searches[0][1] == searches[1][1]
    for first, second in zip(*losses, strict=True):
        # A trial that ran ahead may have been cancelled.
        shared = first.keys() & second.keys()
        assert len(shared) >= 2
        np.testing.assert_equal(*([one[params] for params in shared] for one in (first, second)))
    assert same_model(*(model for (_, model, _), _ in rehearsals))
    assert len(earlier[0]) > 300
    assert later[0] != later[1]
    np.testing.assert_equal(*earlier)
    np.testing.assert_equal(*(lists_until(time, call) for call in replays))
    assert "learned" in lists_until(time, replays[0])


def test_later_events_reach_neither_the_model_nor_the_lists_of_an_evaluation_by_time(monkeypatch):
    time, replays = int(np.quantile(DATA.times, 0.8)), watch(monkeypatch, experiment, "replayed_lists")
    futures = two_futures(time)
    cut = next(split_rounds(futures[0], Split.TIME, 0.25, 2, 0))[0].times.max()
    dropped = futures[0].take(futures[0].times <= time)
    for data, share in (
        (futures[0], 0.25),
        (futures[1], 0.25),
        (dropped, np.mean(dropped.times > cut) - 1e-9),
    ):
        [(known, test)] = split_rounds(data, Split.TIME, share, 2, 0)
        with open_workers(1) as workers:
            experiment.run_round(known, test, data, PAPER, workers, lambda *_: None, catalogue_of(data))
    for other in replays[1:]:
        assert same_model(replays[0][0][1], other[0][1])
        np.testing.assert_equal(lists_until(time, replays[0]), lists_until(time, other))


def test_old_ratings_are_measured_though_the_replay_has_only_seen_events():
    record = trained(as_seen(DATA, DATA.times > np.median(DATA.times)), sweeps=4).record
    assert record["split"] == "time"
    assert {"rmse", "ndcg"} <= record["metrics"]["model"].keys()
    assert {"biases", "trending"} <= record["metrics"].keys()
