"""Telling the database at intervals that this process is still at work."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from penchant.errors import Unavailable


@contextmanager
def heartbeat(seconds: float, beat: Callable[[], object]) -> Iterator[None]:
    """Call `beat` on a thread every so many seconds while the block runs. An outage only skips beats."""
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(seconds):
            with suppress(Unavailable):
                beat()

    thread = threading.Thread(target=keep_beating, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(seconds)
