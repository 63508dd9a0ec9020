"""One training from end to end: load, fit, write the snapshot, move the pointer, prune."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from penchant import times
from penchant.errors import PenchantError, Unavailable
from penchant.progress import ReportProgress
from penchant.settings import Settings
from penchant.snapshots.format import Missing, Snapshot
from penchant.snapshots.registry import LoadedSnapshot, load_snapshot, prune
from penchant.snapshots.storage import SnapshotStore
from penchant.store import feed, trainings, versions
from penchant.store.database import Store
from penchant.store.datasets import load_interactions
from penchant.store.trainings import LeaseLost, Outcome
from penchant.store.versions import Superseded, Version
from penchant.trainer.background.heartbeat import heartbeat
from penchant.trainer.evaluation.gate import HeldOutResults, Refusals
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import Previous, train
from penchant.trainer.workers import open_workers

log = logging.getLogger(__name__)


class NoEvents(PenchantError):
    """There is nothing to learn from."""


@dataclass(frozen=True, slots=True)
class Published:
    version: Version
    outcome: Outcome

    def __str__(self) -> str:
        version = self.version
        fate = {
            Outcome.activated: "is active",
            Outcome.refused: f"is not active: {version.rejection_reason}",
            Outcome.held: "is not active, because a rollback is pinned until `penchant models release`",
        }[self.outcome]
        return f"Version {version.number}, trained on {version.trained_on}, {fate.rstrip('.')}."


def train_once(
    store: Store,
    settings: Settings,
    request: TrainingRequest | None = None,
    report_progress: ReportProgress | None = None,
    holder: str | None = None,
) -> Published:
    """Train and publish a version. Only the background trainer, a lease's `holder`, heeds the gate."""
    started = time.monotonic()
    snapshot_store = SnapshotStore(settings)
    try:
        with _storing_progress(store, report_progress) as report:
            published = _train_and_publish(
                store, snapshot_store, settings, request or TrainingRequest(), report, holder
            )
    except (NoEvents, LeaseLost, Superseded):
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, PenchantError) else f"{type(error).__name__}: {error}"
        with suppress(Unavailable):
            trainings.record_outcome(store, Outcome.failed, cause, time.monotonic() - started)
        raise
    try:
        trainings.record_outcome(store, published.outcome, str(published), time.monotonic() - started)
        prune(store, snapshot_store, settings, holder)
    except Unavailable as error:
        log.warning("Old versions are left for the next training to prune. %s", error)
    return published


def _train_and_publish(
    store: Store,
    snapshot_store: SnapshotStore,
    settings: Settings,
    request: TrainingRequest,
    report: ReportProgress,
    holder: str | None,
) -> Published:
    started = time.monotonic()
    report("Loading ratings", 0, 0)
    try:
        serving = load_snapshot(store, snapshot_store, allow_fallback=not holder)
    except Missing:
        # A command is how somebody moves the snapshots to another place.
        if holder:
            raise
        serving = None
    data, state = load_interactions(store, fresh_after=serving.version.revision if serving else None)
    if not len(data.picks):
        raise NoEvents(
            "There are no ratings or seen events to train on. Add some with `penchant import`, "
            "POST /ratings or POST /seen."
        )
    previous = _previous(store, serving) if serving else None
    if state.active_version and not (previous or request.options):
        # The user's choice outlives a model that is damaged.
        request = replace(
            request, options=TrainingOptions(**versions.find(store, state.active_version).record["choice"])
        )
    # Only a sound active version is worth keeping in the place of one that the gate refuses.
    is_active_sound = (
        serving and serving.version.number == state.active_version and not serving.version.damage
    )
    with open_workers(settings.threads, settings.dask_scheduler) as workers:
        trained = train(data, request, previous, workers, report, partial(feed.catalogue, store))

    report("Publishing", 0, 0)
    arrays, numbers = trained.model.pack()
    if trained.results:
        arrays |= trained.results.pack()
    facts = {"epoch": state.epoch, "revision": state.revision, "record": trained.record, "model": numbers}
    stored = snapshot_store.save(state.epoch, Snapshot(arrays, facts))
    draft = Version(
        number=0,
        created_at=times.now(),
        **stored._asdict(),
        revision=state.revision,
        event_count=state.event_count,
        rating_count=len(data.ratings),
        seconds=time.monotonic() - started,
        record=trained.record,
        rejection_reason=trained.rejection_reason if holder and is_active_sound else None,
    )
    try:
        return Published(*versions.add(store, draft, state, holder))
    except (LeaseLost, Superseded):
        # After any other error the commit may have gone through, so the snapshot has to stay.
        snapshot_store.remove(stored.path)
        raise


def _previous(store: Store, serving: LoadedSnapshot) -> Previous:
    arrays, newest = serving.snapshot.arrays, versions.newest(store)
    refusals = None
    if newest and newest.rejection_reason and newest.number != serving.version.number:
        refusals = Refusals(**newest.record.get("refusals", {}))
    return Previous(serving.model, serving.version.record, HeldOutResults.unpack(arrays), refusals)


@contextmanager
def _storing_progress(store: Store, also: ReportProgress | None) -> Iterator[ReportProgress]:
    """Yield a cheap `report`, and store the last one each second for `penchant status` and the dashboard."""
    latest: tuple[str, float | None] | None = None
    is_stored = False

    def report(stage: str, done: int, total: int) -> None:
        nonlocal latest
        latest = stage, done / total if total else None
        if also:
            also(stage, done, total)

    def store_latest() -> None:
        nonlocal is_stored
        if latest:
            is_stored = True
            trainings.report_progress(store, *latest)

    try:
        with heartbeat(1.0, store_latest):
            yield report
    finally:
        if is_stored:
            with suppress(Unavailable):
                trainings.report_progress(store, None, None)
