"""Ways to choose the events that a model must not see."""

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


def judged_kinds(data: Interactions) -> Interactions:
    """Return the first rows, from which to hold out: the ratings, and the seen events if those are more."""
    return data.picks if len(data.seen) > len(data.ratings) else data.ratings


def split_rounds(
    data: Interactions, split: Split, share: float, folds: int, seed: int
) -> Iterator[tuple[Interactions, Interactions]]:
    """Yield each round's training interactions and test picks."""
    if split == Split.TIME:
        picks = data.picks.without_rated_seen(keep_earlier=True)
        [part] = parts_for_testing(picks, split, share, folds, seed)
        # Dismissals from after the cut would give the future away, and so would the lack of a seen event.
        yield data.take(data.times < picks.times[part].min()).without_rated_seen(), picks.take(part)
        return
    # Events that came after a test event would give it away too.
    data = data.without_rated_seen().undated()
    for part in parts_for_testing(judged := judged_kinds(data), split, share, folds, seed):
        yield data.without(part), judged.take(part)


def parts_for_testing(picks: Interactions, split: Split, share: float, folds: int, seed: int) -> list[Mask]:
    """Return the test events of each round. `share` is for a single round, and `folds` for k-fold."""
    random = np.random.default_rng(seed)
    if split == Split.K_FOLD:
        labels = random.permutation(len(picks)) % folds
        parts = [labels == fold for fold in range(folds)]
    elif split == Split.TIME:
        parts = [_latest_part(picks.times, share)]
    else:
        parts = [random_part(len(picks), int(share * len(picks)), random)]
    if not all(part.any() and not part.all() for part in parts):
        raise PenchantError(f"That split leaves no events on one side, of {len(picks):,} in all.")
    return parts


def _latest_part(times: Times, share: float) -> Mask:
    """Choose the newest events. Those of one instant stay together, and an undated one is the oldest."""
    if not len(times):
        raise PenchantError("There are no dated events to split by time.")
    latest: Mask = times > np.quantile(times, 1 - share, method="lower")
    if not latest.any():
        raise PenchantError("The events' times are missing or too alike to split by. Use --split random.")
    return latest
