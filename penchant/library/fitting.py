"""From data frames to a model, by the steps of `penchant import` and `penchant train`."""

from contextlib import nullcontext

from penchant.files.frames import FrameOptions, read_frames
from penchant.items import Item
from penchant.progress import ReportProgress, progress_anywhere
from penchant.recommender.in_memory import Contents
from penchant.times import now
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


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
        with open_workers(threads) as workers:
            trained = train(data.interactions, request, None, workers, report)
    items = {id: Item.blank(key, id, time) for key, id in enumerate(data.item_ids)}
    items |= {edit.id: edit.apply(items[edit.id], time) for edit in data.edits}
    return Contents(trained.model, trained.record["metrics"], data.user_ids, list(items.values()), [])
