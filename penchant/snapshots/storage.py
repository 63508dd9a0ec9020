"""Where snapshots are kept: in a folder, or in a bucket with a verified copy in the data folder.

A snapshot's path is `<epoch>/<time>-<random>`, so no path is used twice and none fits another epoch.
"""

import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from penchant import times
from penchant.errors import PenchantError, Unavailable
from penchant.settings import Settings, absolute_folder
from penchant.snapshots import format
from penchant.snapshots.format import Damaged, Missing, Snapshot
from penchant.system import sync

# A snapshot that no version names may be about to get one. After this long its writer has died.
_ABANDONED_MILLISECONDS = 3600_000
_NAME = re.compile(r"(\d{13})-[0-9a-f]{16}")

Result = TypeVar("Result")


class Stored(NamedTuple):
    path: str
    checksum: str
    size: int


class SnapshotStore:
    def __init__(self, settings: Settings) -> None:
        self._bucket = None
        self.folder = settings.data_dir / "snapshots"
        self._sharing_file = settings.data_dir / "snapshot-memory"
        url = settings.snapshot_url
        if url and url.startswith("s3://"):
            from penchant.snapshots.bucket import Bucket

            self._bucket, self.folder = Bucket(url), settings.data_dir / "snapshot-cache"
        elif url and "://" in url.removeprefix("file://"):
            raise PenchantError("PENCHANT_SNAPSHOT_URL must be a folder or s3://bucket/prefix.")
        elif url:
            self.folder = absolute_folder(Path(url.removeprefix("file://")), "PENCHANT_SNAPSHOT_URL")
        self.location = url or str(self.folder)

    def save(self, epoch: str, snapshot: Snapshot) -> Stored:
        path = f"{epoch}/{_new_name()}"
        with self._reaching(), self._assembling(path) as folder:
            checksum = format.write(folder, snapshot)
            size = sum(file.stat().st_size for file in folder.iterdir())
            if self._bucket:
                self._bucket.upload(folder, path)
        return Stored(path, checksum, size)

    def load(self, path: str, checksum: str) -> Snapshot:
        """Raise Damaged if the snapshot is not as it was written, and Missing if there is no trace of it.

        Any other Unavailable means that it is out of reach.
        """
        read = partial(format.read, sharing_file=self._sharing_file, is_copy=self._bucket is not None)
        return self._open(path, checksum, read)

    def verify(self, path: str, checksum: str) -> None:
        """Raise what `load` would, without its memory."""
        self._open(path, checksum, format.verify)

    def has(self, path: str) -> bool:
        """Whether a snapshot, sound or not, is in the place that machines share. A copy does not count."""
        if self._bucket:
            return self._bucket.has(path)
        with self._reaching():
            return (self.folder / path).is_dir() and any((self.folder / path).iterdir())

    def has_folder_for(self, path: str) -> bool:
        """Whether a snapshot of the same epoch has been saved here. A bucket keeps no such trace."""
        with self._reaching():
            return not self._bucket and (self.folder / path).parent.is_dir()

    def takes_writes(self) -> bool:
        try:
            if self._bucket:
                self._bucket.probe(f"{_new_name()}.probe")
            else:
                self.folder.mkdir(mode=0o750, parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.folder).close()
        except (OSError, Unavailable):
            return False
        return True

    def _open(self, path: str, checksum: str, read: Callable[[Path, str], Result]) -> Result:
        with self._reaching():
            try:
                return read(self.folder / path, checksum)
            except Damaged:
                if not self._bucket:
                    if self.has(path):
                        raise
                    raise Missing(
                        f"The snapshot {path} is missing from {self.folder}. "
                        "Check PENCHANT_SNAPSHOT_URL and PENCHANT_DATA_DIR."
                    ) from None
            with self._assembling(path) as folder:
                self._bucket.download_manifest(path, folder)
                names = format.read_manifest(folder, checksum)["arrays"]
                self._bucket.download(path, (f"{name}.npy" for name in names), folder)
                result = read(folder, checksum)
                # Other workers may be replacing a bad copy too. What each has read outlives the files.
                shutil.rmtree(self.folder / path, ignore_errors=True)
            return result

    def remove(self, path: str) -> None:
        """Remove a snapshot, or with an epoch for a path, all of that epoch's."""
        shutil.rmtree(self.folder / path, ignore_errors=True)
        if self._bucket:
            self._bucket.remove(path)

    def sweep(self, epoch: str, kept: Collection[str], pruned: Collection[str]) -> None:
        """Remove the pruned snapshots, and what a killed trainer left."""
        for path in {*self._local_paths(epoch), *(self._bucket.paths(epoch) if self._bucket else ())}:
            if path in pruned or (path not in kept and _is_abandoned(path)):
                self.remove(path)

    def trim_cache(self, kept: str | None) -> None:
        """Remove this machine's copies of all snapshots but one."""
        for path in self._local_paths("*") if self._bucket else ():
            if path != kept and (not path.endswith(".part") or _is_abandoned(path)):
                shutil.rmtree(self.folder / path, ignore_errors=True)

    def _local_paths(self, epoch: str) -> list[str]:
        return [f"{found.parent.name}/{found.name}" for found in self.folder.glob(f"{epoch}/*")]

    @contextmanager
    def _assembling(self, path: str) -> Iterator[Path]:
        """Lend an empty folder, which moves to `path` if the block ends well and is removed otherwise."""
        target = self.folder / path
        target.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
        folder = target.with_name(f"{_new_name()}.part")
        folder.mkdir()
        try:
            yield folder
            with suppress(OSError) if self._bucket else nullcontext():
                folder.rename(target)
                for parent in (target.parent, self.folder):
                    sync(parent)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unavailable(
                f"Cannot use the snapshot folder {self.folder}: {error.strerror or error}. "
                "Check its free space and its permissions."
            ) from error


def _new_name() -> str:
    return f"{times.now()}-{secrets.token_hex(8)}"


def _is_abandoned(path: str) -> bool:
    name = _NAME.match(path.rpartition("/")[2])
    return name is not None and int(name[1]) < times.now() - _ABANDONED_MILLISECONDS
