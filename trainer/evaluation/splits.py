"""Ways to choose the ratings that a model must not see."""

from typing import Literal, TypeAlias

import numpy as np

from penchant.arrays import Keys, Mask
from penchant.dataset import Dataset
from penchant.errors import PenchantError

Split: TypeAlias = Literal["random", "k-fold", "time"]


def random_part(size: int, count: int, random: np.random.Generator) -> Mask:
    chosen = np.zeros(size, np.bool_)
    chosen[random.choice(size, count, replace=False, shuffle=False)] = True
    return chosen


def lasting_part(users: Keys, items: Keys | int, count: int) -> Mask:
    """Choose `count` pairs by their hashes, so that nearly the same ones are chosen as the data changes."""
    if count >= len(users):
        return np.ones(len(users), np.bool_)
    hashes = np.zeros(len(users), np.uint32)
    for part in (users, items, 1):
        hashes += np.asarray(part, np.int32).view(np.uint32)
        hashes *= np.uint32(0x9E3779B1)
        hashes ^= hashes >> np.uint32(15)
    return hashes < np.partition(hashes, count)[count]  # type: ignore[no-any-return]


def parts_for_testing(data: Dataset, split: Split, share: float, folds: int, seed: int) -> list[Mask]:
    """Return the test ratings of each round. `share` is for a single round, and `folds` for k-fold."""
    random = np.random.default_rng(seed)
    if split == "k-fold":
        labels = random.permutation(len(data)) % folds
        parts = [labels == fold for fold in range(folds)]
    elif split == "time":
        parts = [_latest_part(data, share)]
    else:
        parts = [random_part(len(data), int(share * len(data)), random)]
    if not all(part.any() and not part.all() for part in parts):
        raise PenchantError(f"That split leaves no ratings on one side, of {len(data):,} in all.")
    return parts


def _latest_part(data: Dataset, share: float) -> Mask:
    """Choose the newest ratings. Those of one instant stay together."""
    if data.rated_at is None or not len(data):
        raise PenchantError("There are no dated ratings to split by time.")
    latest = data.rated_at > np.quantile(data.rated_at, 1 - share, method="lower")
    if not latest.any():
        raise PenchantError("The ratings' times are missing or too alike to split by. Use --split random.")
    return latest
