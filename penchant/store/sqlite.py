"""A SQLite file: connections that keep to the file that its path leads to, the writers' lock, and copies.

An open connection goes on writing to a file that was deleted or replaced, where no later start finds it.
"""

import errno
import fcntl
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from penchant.errors import DatabaseLost, PenchantError, Unavailable
from penchant.system import sync

# The database, its log and the log's index: each one's device and inode, or None if there is no such file.
_Files: TypeAlias = list[tuple[int, int] | None]
_SUFFIXES = "", "-wal", "-shm"
_SETTINGS = (
    "synchronous = FULL",
    # On macOS a plain sync stops at the disk's cache.
    "fullfsync = ON",
    "secure_delete = ON",
    "cache_size = -8000",
    # A checkpoint copies each page once, however often it changed, so rarer ones do less in all.
    "wal_autocheckpoint = 10000",
    # After a large import, the log goes back to this many bytes.
    "journal_size_limit = 67108864",
)
# Writers wait while a checkpoint waits for readers.
_CHECKPOINT_MILLISECONDS = 20
_MARK_BYTES = 8


class SqliteFile:
    def __init__(self, path: Path, timeout: float | None) -> None:
        self.path, self.lock = path, FileLock(path)
        self._timeout = timeout
        self._mutex = threading.Lock()
        self._users = 0
        # While this is open, SQLite removes none of the files, and no other file gets their inodes.
        self._anchor: sqlite3.Connection | None = None
        self._names: list[str] = []
        self._files: _Files = []

    def connect(self) -> sqlite3.Connection:
        """Open the file, and never create it."""
        connection = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, check_same_thread=False)
        try:
            connection.executescript(";".join(f"PRAGMA {setting}" for setting in _SETTINGS))
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    @contextmanager
    def in_use(self, close_connections: Callable[[], None]) -> Iterator[None]:
        """Let the caller use connections. If the files have changed, all of those are closed first."""
        with self._mutex:
            if self._anchor is None or self._on_disk() != self._files:
                if self._users:
                    raise self._lost()
                close_connections()
                self._let_go()
                self._take_up()
            self._users += 1
        try:
            yield
        finally:
            with self._mutex:
                self._users -= 1

    def require_same_files(self) -> None:
        if self._on_disk() != self._files:
            raise self._lost()

    def require_writable(self) -> None:
        for path in self.path, self.path.parent:
            if not os.access(path, os.W_OK, effective_ids=True):
                raise DatabaseLost.because(
                    f"{'its file' if path is self.path else 'its folder'} is missing or read-only"
                )

    def checkpoint(self) -> bool:
        """Try to empty the log. The caller holds the lock."""
        assert self._anchor
        return not self._anchor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]

    def close(self) -> None:
        if self._anchor:
            self._anchor.close()
        self._anchor = None

    def _take_up(self) -> None:
        self._names = [f"{self.path.resolve()}{suffix}" for suffix in _SUFFIXES]
        database = self._on_disk()[0]
        if database is None:
            raise self._lost()
        self._anchor, self._files = self.connect(), []
        # Readers and a writer work side by side only in this mode. A new file lacks it, and so does a backup.
        if self._anchor.execute("PRAGMA journal_mode").fetchall() != [("wal",)]:
            with self.lock.hold(self._timeout):
                self._anchor.execute("PRAGMA journal_mode = WAL").fetchall()
        # The first read opens the log.
        self._anchor.execute("PRAGMA schema_version").fetchall()
        self._anchor.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
        self._files = [database, *self._on_disk()[1:]]

    def _let_go(self) -> None:
        """Leave no write behind in a log that has lost its name, and no log beside another database."""
        if self._files and any(self._still_ours()):
            with self.lock.hold(self._timeout):
                ours, has_new_log = self._still_ours(), self._on_disk()[1] not in (None, self._files[1])
                if not (has_new_log or self.checkpoint()):
                    raise self._lost()
                for name, is_ours in zip(self._names[1:], ours[1:], strict=True):
                    if is_ours:
                        Path(name).unlink()
        self.close()
        self._files = []

    def _still_ours(self) -> list[bool]:
        return [
            now is not None and now == then for now, then in zip(self._on_disk(), self._files, strict=True)
        ]

    def _on_disk(self) -> _Files:
        found: _Files = [None] * len(self._names)
        for place, name in enumerate(self._names):
            with suppress(OSError):
                status = os.stat(name)  # noqa: PTH116
                found[place] = status.st_dev, status.st_ino
        return found

    def _lost(self) -> Unavailable:
        return DatabaseLost.because("its file has been deleted, moved or replaced")


class FileLock:
    """A file beside the database, by which its writers take turns and its readers learn of a write.

    SQLite checkpoints after it has let go of its own lock, and up to 3.51.2 a write at that moment can
    damage the file. Its own waiting also backs off so far that a busy service starves other writers.
    """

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


def create_file(file: Path) -> None:
    # Closing a file drops the locks that this process's connections hold on it, so it is opened only once.
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)


def back_up(database: Path, target: Path) -> None:
    """Write a consistent copy, while others go on reading and writing. It is whole or not there."""
    if target.exists():
        raise PenchantError(f"{target} already exists. Choose another name for the backup.")
    try:
        with scratch_file(target) as copy, closing(sqlite3.connect(database)) as source:
            source.execute("VACUUM INTO ?", [str(copy)])
            sync(copy)
            copy.rename(target)
        sync(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise PenchantError(
            f"Cannot write the backup {target}: {getattr(error, 'strerror', error)}."
        ) from error


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=beside.parent, prefix=".penchant-") as folder:
        file = Path(folder) / "copy.db"
        file.touch(mode=0o600)
        yield file
