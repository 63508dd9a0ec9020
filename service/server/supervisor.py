"""Child processes that are restarted when they die, and that never outlive their parent."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import resource_tracker

from penchant.service.monitoring import logs

# How long a process may take to end after SIGTERM. Container engines allow ten seconds in all.
GRACE_SECONDS = 8
LONGEST_RESTART_DELAY = 30

logger = logging.getLogger(__name__)


class Child(threading.Thread):
    """Keeps `job` running in a process of its own. The job is pickled, and ends on SIGTERM."""

    def __init__(self, name: str, job: Callable[[], None]) -> None:
        super().__init__(name=name)
        self._job = job
        self._stopping = threading.Event()

    def stop(self) -> None:
        """Begin to end the process. `join` waits until it is gone."""
        self._stopping.set()

    def run(self) -> None:
        # Ctrl-C reaches the whole process group, and only the parent should act on it. Children inherit this
        # thread's mask. multiprocessing resets the mask when it starts its tracker, so that comes first.
        resource_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        delay = 1
        while True:
            started = time.monotonic()
            exit_code = self._run_process()
            if time.monotonic() - started > LONGEST_RESTART_DELAY:
                delay = 1
            if self._stopping.wait(delay):
                return
            logger.error("The %s ended with status %s. Starting it again.", self.name, exit_code)
            delay = min(2 * delay, LONGEST_RESTART_DELAY)

    def _run_process(self) -> int | None:
        process = multiprocessing.get_context("spawn").Process(target=_run_job, args=(self._job,))
        try:
            process.start()
        except OSError as error:
            logger.error("The %s could not be started: %s", self.name, error)
            return None
        logger.info(
            "Started the %s.", self.name, extra={"fields": {"child": self.name, "child_pid": process.pid}}
        )
        while process.is_alive() and not self._stopping.is_set():
            process.join(0.2)
        process.terminate()
        process.join(GRACE_SECONDS)
        process.kill()
        process.join()
        return process.exitcode


def _run_job(job: Callable[[], None]) -> None:
    logs.configure()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            job()
    except Exception:
        logger.exception("The process failed.")
        raise SystemExit(1) from None
    finally:
        # A service manager signals every process, so the parent's signal may be a second one.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    # This waits for a pipe to close, which happens however the parent ends, kill -9 included.
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)
