"""Bestsellers, trending and EASE, as contenders of a replay."""

from collections import defaultdict

import numpy as np
import scipy.sparse as sp

from benchmarks import ease
from benchmarks.replay.logs import Events
from benchmarks.replay.protocol import TOP

DAY = 86_400


def top_items(scores, excluded):
    """Return the best items that have a finite score. This changes `scores`."""
    scores[excluded] = -np.inf
    best = np.argpartition(-scores, min(TOP, len(scores)) - 1)[:TOP]
    best = best[np.isfinite(scores[best])]
    return best[np.argsort(-scores[best], kind="stable")].tolist()


class Peer:
    """Keeps what it has observed: the events, each user's items in order, and each item's count of likes."""

    def __init__(self):
        self._batches = []
        self.histories = defaultdict(list)
        self.like_counts = np.zeros(0)

    def observe(self, events, entries):
        self._batches.append(events)
        for user, item in zip(events.users.tolist(), events.items.tolist(), strict=True):
            self.histories[user].append(item)
        self.like_counts = np.pad(self.like_counts, (0, max(0, events.items.max() + 1 - self.item_count)))
        np.add.at(self.like_counts, events.items, events.liked)

    def train(self):
        pass

    @property
    def item_count(self):
        return len(self.like_counts)

    def past(self):
        return Events.joined(self._batches)

    def bestsellers(self, user):
        return top_items(self.like_counts.copy(), self.histories[user])


class Bestsellers(Peer):
    def recommend(self, user, time):
        return {("Bestsellers", ""): self.bestsellers(user)}


class Trending(Peer):
    """An item's score is Σ 2^(-age / half-life) over its likes."""

    HALF_LIFE_DAYS = (0.25, 1, 2, 4, 7, 14, 30, 90, 365)

    def __init__(self):
        super().__init__()
        self._half_lives = DAY * np.array(self.HALF_LIFE_DAYS)[:, None]
        # Logarithms of Σ 2^(time / half-life), which has the same order and never needs decaying.
        self._scores = np.zeros((len(self._half_lives), 0))

    def observe(self, events, entries):
        super().observe(events, entries)
        if new := self.item_count - self._scores.shape[1]:
            self._scores = np.pad(self._scores, ((0, 0), (0, new)), constant_values=-np.inf)
        likes = events[events.liked]
        np.logaddexp2.at(self._scores, (slice(None), likes.items), likes.times / self._half_lives)

    def recommend(self, user, time):
        history = np.array(self.histories[user], int)
        return {
            ("Trending", f"half-life {days} d"): top_items(scores.copy(), history)
            for days, scores in zip(self.HALF_LIFE_DAYS, self._scores, strict=True)
        }


class Ease(Peer):
    """Scores from a user's whole history, and from its last few events. With none, it gives bestsellers.

    A like counts 1, and a lower rating counts `low_weight`.
    """

    LAST_FEW = (1, 2, 3, 5, 10, 20)

    def __init__(self, penalty, low_weight):
        super().__init__()
        self._penalty, self._low_weight = penalty, low_weight
        self._inputs = defaultdict(list)

    def _values(self, events):
        return np.where(events.liked, 1, self._low_weight).astype(np.float32)

    def observe(self, events, entries):
        super().observe(events, entries)
        for user, value in zip(events.users.tolist(), self._values(events).tolist(), strict=True):
            self._inputs[user].append(value)

    def train(self):
        past = self.past()
        self._items = ease.popular_items(past.items)
        self._columns = {item: column for column, item in enumerate(self._items.tolist())}
        inputs = sp.csr_matrix((self._values(past), (past.users, past.items)))[:, self._items]
        self._weights = ease.weights(inputs, self._penalty)

    def recommend(self, user, time):
        columns = np.array([self._columns.get(item, -1) for item in self.histories[user]], int)
        columns, values = columns[columns >= 0], np.float32(self._inputs[user])[columns >= 0]
        sources, values = columns[values > 0], values[values > 0]

        def from_last(count):
            if not len(sources):
                return self.bestsellers(user)
            scores = values[-count:] @ self._weights[sources[-count:]]
            return self._items[top_items(scores, columns)].tolist()

        setting = f"λ {self._penalty}, low ratings {self._low_weight}"
        return {("EASE", setting): from_last(len(sources))} | {
            ("EASE on the last few", f"{setting}, last {count}"): from_last(count) for count in self.LAST_FEW
        }
