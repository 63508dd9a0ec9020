from dataclasses import astuple, replace

import numpy as np
import pytest

from penchant.interactions import History, Interactions, Kind
from penchant.model.popularity import LivePopularity
from penchant.times import DAY, UNDATED
from penchant.trainer.evaluation.replay import NEVER, Replay, choose_cut
from tests.support.models import dated_events, dated_training, events_of, with_rows

DATA = dated_events()


def test_a_question_knows_what_the_service_would_have_known():
    model, random = dated_training().model, np.random.default_rng(0)
    cut, size = int(DATA.times.max()), DATA.item_count + 4
    pairs = [(user, item) for user in range(245, 265) for item in range(DATA.item_count, size)]
    data = DATA
    for kind, values in ((Kind.RATING, [1, 4, 5]), (Kind.SEEN, [np.nan]), (Kind.DISMISSAL, [np.nan])):
        users, items = random.permutation(pairs)[: 5 if kind == Kind.DISMISSAL else 60].T
        times = cut + DAY * random.integers(-1 if kind else 1, 12, len(users))
        data = with_rows(data, users, items, random.choice(values, len(users)), kind, times=times)
    replay = Replay.of(data, cut, 4, np.full(size, NEVER - 1))
    questions = replay.questions(1000, random)
    assert len(questions.users) > 30
    situations = replay.situations(model, model.scorer(), questions)
    for user, (scorer, profile, query, liked) in zip(questions.users, situations, strict=True):
        known = data.take(data.times < query.at).without_rated_seen()
        own, dismissed = (one.take(one.users == user) for one in (known.picks, known.dismissals))
        expected = History.of(own.items, own.values, own.times, dismissed.items)
        np.testing.assert_equal(astuple(profile.history), astuple(expected))
        assert np.flatnonzero(query.allowed).tolist() == np.unique(known.picks.items).tolist()

        moment = data.take((data.times == query.at) & (data.users == user)).without_rated_seen().picks
        assert sorted(liked) == sorted({*moment.items[~(moment.values < 4)]} - {*own.items})

        live, new = LivePopularity(model.graph, model.histories, model.trends), known.picks
        rows = np.column_stack((new.items, new.users, new.values, new.times))[new.times > cut]
        live.update(size, live.gather(events_of(rows), np.arange(size))[0])
        np.testing.assert_allclose(scorer.popularity.table, live.now.table, rtol=1e-6)


@pytest.mark.parametrize("budget", [10**9, 5000])
def test_a_rating_is_predicted_from_the_persons_earlier_ones(budget):
    model, cut = dated_training().model, int(np.quantile(DATA.times, 0.97))
    replay, no_shifts = Replay.of(DATA, cut, 4, np.full(DATA.item_count, 0)), np.zeros(0, np.float32)
    ratings, estimates = replay.timeline.take(replay.ratings()[0]), replay.estimates(model, no_shifts, budget)
    assert len(ratings.items) == np.count_nonzero(DATA.ratings.times > cut)
    for item, user, time, estimate in zip(
        ratings.items, ratings.users, ratings.times, estimates, strict=True
    ):
        own = DATA.take(DATA.users == user)
        # Past the budget, the factors may be those of an earlier moment.
        moments = [time] if budget > 5000 else own.times[(own.times > cut) & (own.times <= time)]
        histories = (own.take(own.times < moment) for moment in moments)
        possible = [
            model.predict(model.fold_in(History.of(one.items, one.values)), item) for one in histories
        ]
        assert np.isclose(possible, estimate, atol=1e-3).all(axis=1).any()


def test_events_are_replayed_only_if_enough_people_have_some_in_order():
    assert np.mean(DATA.times > choose_cut(DATA)) == pytest.approx(0.15, abs=0.051)
    first_visits = replace(DATA, times=DAY * DATA.users.astype(np.int64))
    few_people = Interactions.of(
        np.arange(6000) % 10, np.arange(6000), DATA.values, times=DATA.times, scale=DATA.scale
    )
    one_day = replace(DATA, times=DATA.times % DAY)
    mostly_undated = replace(DATA, times=np.where(DATA.users < 10, DATA.times, UNDATED))
    for data in (DATA.undated(), first_visits, few_people, one_day, mostly_undated):
        assert choose_cut(data) is None
