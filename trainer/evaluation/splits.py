"""Ways to choose the ratings that a model must not see."""

from collections.abc import Iterator

import numpy as np

from penchant.arrays import Keys, Mask, Times
from penchant.errors import PenchantError
from penchant.interactions import Interactions
from penchant.trainer.options import Split


def random_part(size: int, count: int, random: np.random.Generator) -> Mask:
    chosen = np.zeros(size, np.bool_)
    chosen[random.choice(size, count, replace=False, shuffle=False)] = True
    return chosen


def hashed_part(users: Keys, items: Keys | int, count: int) -> Mask:
    """Choose `count` pairs by their hashes, so that nearly the same ones are chosen as the data changes."""
    if count >= len(users):
        return np.ones(len(users), np.bool_)
    hashes = np.zeros(len(users), np.uint32)
    for part in (users, items, 1):
        hashes += np.asarray(part, np.int32).view(np.uint32)
        hashes *= np.uint32(0x9E3779B1)
        hashes ^= hashes >> np.uint32(15)
    return hashes < np.partition(hashes, count)[count]  # type: ignore[no-any-return]


def split_rounds(
    data: Interactions, split: Split, share: float, folds: int, seed: int
) -> Iterator[tuple[Interactions, Interactions]]:
    """Yield each round's training interactions and test ratings."""
    data = data.without_rated_seen()
    for part in parts_for_testing(data.ratings, split, share, folds, seed):
        train = data.without(part)
        if split == Split.TIME:
            # Seen events from after the cut would give the future away.
            train = train.take(train.times <= train.ratings.times.max())
        yield train, data.ratings.take(part)


def parts_for_testing(ratings: Interactions, split: Split, share: float, folds: int, seed: int) -> list[Mask]:
    """Return the test ratings of each round. `share` is for a single round, and `folds` for k-fold."""
    random = np.random.default_rng(seed)
    if split == Split.K_FOLD:
        labels = random.permutation(len(ratings)) % folds
        parts = [labels == fold for fold in range(folds)]
    elif split == Split.TIME:
        parts = [_latest_part(ratings.times, share)]
    else:
        parts = [random_part(len(ratings), int(share * len(ratings)), random)]
    if not all(part.any() and not part.all() for part in parts):
        raise PenchantError(f"That split leaves no ratings on one side, of {len(ratings):,} in all.")
    return parts


def _latest_part(times: Times, share: float) -> Mask:
    """Choose the newest ratings. Those of one instant stay together, and an undated one is the oldest."""
    if not len(times):
        raise PenchantError("There are no dated ratings to split by time.")
    latest: Mask = times > np.quantile(times, 1 - share, method="lower")
    if not latest.any():
        raise PenchantError("The ratings' times are missing or too alike to split by. Use --split random.")
    return latest
