"""The background trainer. Any number may run, and the one that holds the lease trains."""

import gc
import logging
import math
import os
import signal
import time
import uuid
from contextlib import suppress

from penchant import times
from penchant.errors import PenchantError, Unavailable
from penchant.settings import Settings
from penchant.snapshots.registry import prune, verify_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.snapshots.watch import LOOK_SECONDS, Watch
from penchant.store import trainings, versions
from penchant.store.database import PATIENT_SECONDS, Store
from penchant.store.datasets import has_picks
from penchant.store.opening import open_store
from penchant.store.status import Status, read_status
from penchant.store.trainings import LeaseLost
from penchant.store.versions import Superseded
from penchant.system import release_free_pages
from penchant.trainer.background.heartbeat import heartbeat
from penchant.trainer.background.job import train_once
from penchant.trainer.background.schedule import reason_to_train, seconds_of_rest
from penchant.trainer.warm_up import warm_up

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_OUTAGE_SECONDS = 3.0
_UPKEEP_SECONDS = 600.0
_PLACE_SECONDS = 10.0
_FAILURES_TO_YIELD = 2
_NICENESS = 10


def run(settings: Settings) -> None:
    """Train whenever it is due, until SIGTERM or Ctrl-C. Call it from the main thread of its own process."""
    # Threads inherit this, so requests get the processor first.
    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_store(settings, timeout=PATIENT_SECONDS, create=False) as store:
        trainer = Trainer(store, settings)
        try:
            with (
                heartbeat(settings.lease_seconds / 3, trainer.renew_lease),
                heartbeat(LOOK_SECONDS, trainer.watch.look),
            ):
                with suppress(Unavailable):
                    trainer.check_place()
                    trainer.renew_lease()
                    trainer.warm_up()
                while True:
                    time.sleep(trainer.step())
        finally:
            with suppress(Unavailable), Store(settings, timeout=1.0) as hasty:
                trainings.release_lease(hasty, trainer.holder)


class Trainer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.holder = uuid.uuid4().hex
        self._store, self._settings, self._snapshot_store = store, settings, SnapshotStore(settings)
        self.watch = Watch(store, self._snapshot_store, is_trainer=True)
        self._has_lease: bool | None = None
        self._finished = self._last_upkeep = self._place_checked = -math.inf
        # Either may come from this trainer's own settings, so it leaves the lease to the others meanwhile.
        self._misses_snapshot, self._aside_until = False, -math.inf
        self._last_seconds = 0.0
        self._failures = 0

    def warm_up(self) -> None:
        """Compile the kernels while there is time, so that the first rating need not wait for that."""
        if not self._reason(read_status(self._store)):
            warm_up(self._settings.threads)

    def check_place(self) -> None:
        """A trainer that does not find the active snapshot would publish where no worker looks."""
        active, self._place_checked = read_status(self._store).active, time.monotonic()
        missed = None
        # An outage is left for a training to report.
        with suppress(Unavailable):
            if active and active.damage != versions.GONE and not self._snapshot_store.has(active.path):
                missed = active
        if missed and not self._misses_snapshot:
            log.error(
                "Version %d is missing from %s, or may not be read. This trainer stands aside while another "
                "process finds it, or nothing can be written there. "
                "Check PENCHANT_SNAPSHOT_URL and any AWS_* variables.",
                missed.number,
                self._snapshot_store.location,
            )
        is_news, self._misses_snapshot = bool(missed) != self._misses_snapshot, bool(missed)
        if missed:
            versions.report_missing(self._store, missed)
        if is_news:
            self.renew_lease()

    def renew_lease(self) -> None:
        if self._misses_snapshot or time.monotonic() < self._aside_until:
            self._has_lease = False
            trainings.release_lease(self._store, self.holder)
            return
        has_lease = trainings.hold_lease(self._store, self.holder, self._settings.lease_seconds)
        if has_lease != self._has_lease:
            log.info(
                "This trainer holds the lease." if has_lease else "Standing by for another trainer's lease."
            )
        self._has_lease = has_lease

    def step(self) -> float:
        """Do what is due, and return the seconds until the next look."""
        try:
            pause = LOOK_SECONDS if self._misses_snapshot else _PLACE_SECONDS
            if time.monotonic() >= self._place_checked + pause:
                self.check_place()
            if self._has_lease:
                self._train_if_due()
            if self._has_lease:
                self._keep_house()
        except LeaseLost as error:
            log.warning("%s Nothing was published.", error)
            self._has_lease = False
        except Unavailable as error:
            log.warning("%s", error)
            return _OUTAGE_SECONDS
        return _POLL_SECONDS

    def _reason(self, status: Status) -> str | None:
        return reason_to_train(status, versions.newest(self._store), self._settings, times.now())

    def _train_if_due(self) -> None:
        status = read_status(self._store)
        reason = self._reason(status)
        rest = seconds_of_rest(status, self._last_seconds, self._failures)
        if reason is None or time.monotonic() < self._finished + rest:
            return
        with self._store.connect() as connection:
            is_empty = not has_picks(connection)
        if is_empty:
            if status.active and not status.pinned:
                versions.retire(self._store, self.holder)
                prune(self._store, self._snapshot_store, self._settings, self.holder)
            return

        self.check_place()
        if self._misses_snapshot:
            return
        log.info("Training, because %s.", reason)
        started = time.monotonic()
        try:
            log.info("%s", train_once(self._store, self._settings_for(status), holder=self.holder))
            self._failures = 0
        except LeaseLost:
            raise
        except Superseded as error:
            log.info("%s", error)
        except Exception as error:
            self._failures += 1
            log.error("The training failed. %s", error, exc_info=not isinstance(error, PenchantError))
        gc.collect()
        release_free_pages()
        self._finished = time.monotonic()
        self._last_seconds = self._finished - started
        if self._failures >= _FAILURES_TO_YIELD:
            # The others ask for the lease three times in its length.
            self._aside_until = self._finished + self._settings.lease_seconds / 2
            self.renew_lease()

    def _settings_for(self, status: Status) -> Settings:
        """While a model serves, leave it a processor. Even at the lowest priority, a thread on the same one
        holds a request up until the scheduler's next tick.
        """
        if not status.active or "threads" in self._settings.model_fields_set:
            return self._settings
        return self._settings.model_copy(update={"threads": max(self._settings.threads - 1, 1)})

    def _keep_house(self) -> None:
        """Let snapshots expire although no training comes, and find damage before a worker does."""
        if time.monotonic() >= self._last_upkeep + _UPKEEP_SECONDS:
            self._last_upkeep = time.monotonic()
            verify_snapshot(self._store, self._snapshot_store)
            prune(self._store, self._snapshot_store, self._settings, self.holder)
