import numpy as np
import pytest

from penchant.model.item_graph import BLOCK
from penchant.model.popularity import FIRST_TIME, TRENDS, LivePopularity
from penchant.model.trends import FRESH_FOR, HALF_LIVES, HANDFUL
from tests.support.models import dated_training, events_of

# Keys from these on are newer than the model.
USERS, ITEMS = 250, 240


@pytest.fixture(scope="module")
def model():
    return dated_training().model


def after(model, half_lives):
    return int(model.trends.clock + half_lives * model.trends.half_life)


def take_in(live, rows, items, size=400):
    live.update(size, live.gather(events_of(rows), np.unique(items).astype(np.int32))[0])
    return live


def started(model, rows, size=400):
    live = LivePopularity(model.graph, model.histories, model.trends)
    return take_in(live, rows, [row[0] for row in rows], size).now


def counts_in(model, popularity):
    """Return the trends' counts by half-life and item key."""
    counts = popularity.table[TRENDS:FIRST_TIME] / popularity.units[TRENDS:, None]
    return counts[:, np.append(model.graph.ranks, np.arange(ITEMS, 400))]


def expected_counts(model, rows):
    by_item, latest = {}, {}
    for item, user, value, time in sorted(rows, key=lambda row: (-row[3], -row[1])):
        history = model.profile(user).history
        if item not in history.items and not value <= model.graph.like_threshold:
            is_fresh = not len(history.items) or time < history.times[0] + FRESH_FOR
            held_back, counted = by_item.setdefault(item, ([], []))
            if is_fresh and len(held_back) < HANDFUL:
                held_back.append(time)
            else:
                counted.append(time)
                latest.setdefault(user, time)
    clock = max([model.trends.clock, *sorted(latest.values(), reverse=True)[HANDFUL:]])
    half_lives = model.trends.half_life * np.array(HALF_LIVES)[:, None]
    counts = np.zeros((len(HALF_LIVES), 400))
    counts[:, :ITEMS] = model.trends.counts[:, model.graph.ranks] * 0.5 ** (
        (clock - model.trends.clock) / half_lives
    )
    for item, (_, times) in by_item.items():
        counts[:, item] += (0.5 ** (np.maximum(clock - np.array(times), 0) / half_lives)).sum(axis=1)
    return counts


@pytest.mark.parametrize(("seed", "half_lives"), [(0, 10), (1, 100), (2, 300), (3, 20_000)])
def test_any_path_of_changes_gives_the_counts_of_the_formula_and_of_a_fresh_start(model, seed, half_lives):
    random, events, size, clocks = np.random.default_rng(seed), {}, ITEMS + 2, []
    live = LivePopularity(model.graph, model.histories, model.trends)
    for step in range(60):
        size = 400 if step >= 20 else size
        touched = []
        for _ in range(random.choice([1, 2, 30])):
            item, user = (
                random.choice([0, 9, 150, ITEMS + 1, size - 1]),
                random.integers(USERS - 25, USERS + 25),
            )
            time = after(model, random.uniform(-5, half_lives * (step + 1) / 60))
            events[item, user] = random.choice([1, 3, 5, 5, np.nan]), time
            touched.append(item)
        # Deleting the latest events sets the clock back.
        for pair in sorted(events, key=lambda pair: -events[pair][1])[: random.choice([0, 0, 0, 1, 15])]:
            del events[pair]
            touched.append(pair[0])
        rows = [(*pair, *event) for pair, event in events.items()]
        now, fresh = take_in(live, rows, touched, size).now, started(model, rows, size)
        clocks.append(now.tops[FIRST_TIME])
        for name in ("tops", "units"):
            np.testing.assert_allclose(getattr(now, name), getattr(fresh, name), rtol=1e-6)
        np.testing.assert_allclose(now.table[:, :size], fresh.table[:, :size], rtol=1e-6)
        np.testing.assert_array_equal(
            now.peaks, now.table[:FIRST_TIME].reshape(FIRST_TIME, -1, BLOCK).max(axis=2)
        )
        if size == 400:
            np.testing.assert_allclose(
                counts_in(model, now), expected_counts(model, rows), rtol=1e-5, atol=1e-9
            )
    assert max(clocks) > half_lives / 3
    assert np.diff(clocks).min() < 0
    table = take_in(live, [], np.arange(400)).now.table
    np.testing.assert_array_equal(table, started(model, []).table)


def test_a_few_people_far_in_the_future_age_nothing(model):
    rows = [(item, user, 5, after(model, 10**4)) for item in range(300, 320) for user in range(HANDFUL)]
    before, now = (counts_in(model, started(model, some)) for some in ([], rows))
    np.testing.assert_array_equal(now[:, :300], before[:, :300])
    assert (now[:, 300:320] == HANDFUL).all()
    one_more = counts_in(model, started(model, [*rows, (300, HANDFUL, 5, after(model, 10**4))]))
    assert one_more[:, :300].max() < 1e-9 < before.max()


def test_dislikes_a_handful_of_fresh_accounts_old_events_and_trained_pairs_make_no_trend(model):
    now, own = after(model, 0), model.profile(0).history.items
    rows = [(300, user, 1, now) for user in range(100)]
    rows += [(301, USERS + user, 5, now) for user in range(HANDFUL)]
    rows += [(302, user, 5, after(model, -100)) for user in range(100)]
    rows += [(item, 0, 5, now) for item in own]
    np.testing.assert_array_equal(*(counts_in(model, started(model, some)) for some in ([], rows)))
    assert counts_in(model, started(model, [*rows, (301, USERS + HANDFUL, np.nan, now)]))[0, 301] == 1
