"""A dated log and its catalogue, as read from a folder."""

import csv
import gzip
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Events:
    """Columns in order of time. An event without a rating has NaN, and is a like."""

    users: np.ndarray
    items: np.ndarray
    ratings: np.ndarray
    liked: np.ndarray
    times: np.ndarray

    def __len__(self):
        return len(self.times)

    def __getitem__(self, rows):
        return Events(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts):
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True)
class Log:
    """Users and items are numbered as they first appear, so a number tells nothing of the future."""

    events: Events
    catalogue: dict[int, dict]
    scale: tuple[float, float] | None

    @classmethod
    def of(cls, rows, catalogue, with_ratings=True):
        """Take rows of (user, item, rating or "", seconds), and catalogue entries by item.

        Only a user's first event with an item is kept. Without ratings, only the likes are.
        """
        users, items, ratings, times = map(np.array, zip(*rows, strict=True))
        ratings, times = np.array([float(one or "nan") for one in ratings.tolist()]), times.astype(np.int64)
        stars = ratings[~np.isnan(ratings)]
        scale = (float(stars.min()), float(stars.max())) if len(stars) else None
        least_like = scale[0] + 0.75 * (scale[1] - scale[0]) if scale else 0
        events = Events(users, items, ratings, np.isnan(ratings) | (ratings >= least_like), times)

        # Files often sort one timestamp's events by item, which a sequential model could learn.
        events = events[np.random.default_rng(0).permutation(len(events))]
        events = events[np.argsort(events.times, kind="stable")]
        events = events[first_rows(_numbered(events.users), _numbered(events.items))]
        if not with_ratings:
            events, scale = replace(events, ratings=np.full(len(events), np.nan))[events.liked], None
        numbers = _numbered(events.items)
        names = events.items[first_rows(numbers)].tolist()
        entries = {number: catalogue[name] for number, name in enumerate(names) if name in catalogue}
        return cls(replace(events, users=_numbered(events.users), items=numbers), entries, scale)

    @classmethod
    def read(cls, folder, with_ratings=True):
        catalogue = {
            item: {"title": title or None, "categories": [name for name in categories.split("|") if name]}
            for item, title, categories in _rows(folder / "items.csv.gz")
        }
        return cls.of(_rows(folder / "events.csv.gz"), catalogue, with_ratings)


def first_rows(*columns):
    """Return the rows, in order, at which each combination of these columns' values first appears."""
    return np.sort(np.unique(np.column_stack(columns), axis=0, return_index=True)[1])


def _numbered(ids):
    numbers = {}
    return np.array([numbers.setdefault(one, len(numbers)) for one in ids.tolist()])


def _rows(file):
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        return list(csv.reader(lines))[1:]
