"""A file beside a SQLite database, by which its writers take turns and its readers learn of a write.

SQLite checkpoints after it has let go of its own lock, and up to 3.51.2 a write at that moment can
damage the file. Its own waiting also backs off so far that a busy service starves other writers.
"""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from penchant.errors import DatabaseLost, Unavailable

_MARK_BYTES = 8


class FileLock:
    def __init__(self, database: Path) -> None:
        self._path = f"{database}-lock"

    @contextmanager
    def hold(self, timeout: float | None) -> Iterator[None]:
        """Wait for the turn to write, or raise Unavailable. Leave a new mark afterwards."""
        started = time.monotonic()
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            is_lost = error.errno in (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS)
            cause = f"cannot open its lock file ({error.strerror})"
            raise (DatabaseLost if is_lost else Unavailable).because(cause) from error
        with FileIO(descriptor, "r+") as lock:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | (0 if timeout is None else fcntl.LOCK_NB))
                    break
                waited = time.monotonic() - started
                if timeout is not None and waited > timeout:
                    raise Unavailable("The database is busy with a long write, such as an import.")
                time.sleep(min(0.0005 + waited / 100, 0.01))
            yield
            try:
                lock.write(os.urandom(_MARK_BYTES))
            except OSError as error:
                raise Unavailable.because(f"cannot write its lock file ({error.strerror})") from error

    def mark(self) -> bytes:
        """Return a value that changes with each write of any process, before it returns. Empty is unknown."""
        # It is opened each time, since somebody may delete the file, and then writers make another.
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except OSError:
            return b""
        try:
            return os.read(descriptor, _MARK_BYTES)
        finally:
            os.close(descriptor)
