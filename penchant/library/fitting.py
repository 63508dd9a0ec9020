"""From data frames to a model, by the steps of `penchant import` and `penchant train`."""

import warnings
from contextlib import nullcontext

import numpy as np

from penchant.files.frames import FrameOptions, Frames, read_frames
from penchant.items import Item, ItemColumns
from penchant.progress import ReportProgress, progress_anywhere
from penchant.recommender.in_memory import Contents
from penchant.times import now
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers

# This share of the items may lack an entry while as many entries lack events, before that looks like a slip.
_UNMATCHED = 0.2


def fit(
    frames: tuple[object, object, object],
    columns: FrameOptions,
    request: TrainingRequest,
    threads: int,
    progress: bool | ReportProgress,
) -> Contents:
    """Take the frames of ratings, items and seen events."""
    with progress_anywhere() if progress is True else nullcontext(progress or (lambda *_: None)) as report:
        report("Reading", 0, 0)
        data, time = read_frames(*frames, **columns), now()
        _warn_of_unmatched_ids(data)
        items = {id: Item.blank(key, id, time) for key, id in enumerate(data.item_ids)}
        items |= {edit.id: edit.apply(items[edit.id], time) for edit in data.edits}
        with open_workers(threads) as workers:
            trained = train(
                data.interactions,
                request,
                None,
                workers,
                report,
                lambda: [ItemColumns.of_items(items.values())],
            )
    return Contents(
        trained.model, trained.record["metrics"], data.pair_names, data.user_ids, list(items.values()), []
    )


def _warn_of_unmatched_ids(data: Frames) -> None:
    """One frame may have lost its ids' leading zeros, or have other ids altogether."""
    with_events = data.item_ids[: int(np.max(data.interactions.items)) + 1]
    described, without_events = {edit.id for edit in data.edits}, data.item_ids[len(with_events) :]
    without_entry = [id for id in with_events if id not in described]
    if min(len(without_entry), len(without_events)) > _UNMATCHED * len(with_events):
        warnings.warn(
            f"{len(without_entry):,} items with events are not in `items`, such as {without_entry[0]!r}, "
            f"and {len(without_events):,} there have no events, such as {without_events[0]!r}. "
            "Check that both frames spell their ids alike.",
            stacklevel=4,
        )
