"""A copy of files in memory that nothing can change, and that the processes of one machine share.

A map of the files themselves would show whatever is written to them later, and end the process with a bus
error once they are truncated. On Linux the copy is a sealed memory file, which another process of the same
user opens through /proc, and which is gone with the last of them. Elsewhere each process has its own.
"""

import fcntl
import mmap
import os
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TextIO, TypeAlias

# Writes the content, and raises if that is not what it should be.
Fill: TypeAlias = Callable[[mmap.mmap], None]

# A process waits this long for another's copy, and a second for each so many bytes, since it may be paused.
_PATIENCE, _BYTES_A_SECOND = 2.0, 50e6


def hold(name: str, size: int, fill: Fill, sharing_file: Path | None) -> mmap.mmap:
    """Return the memory of this name, which stands for its content. A write to it would stay private.

    In `sharing_file`, processes tell each other where their copies are. Without one, nothing is shared.
    """
    if sharing_file and sys.platform == "linux":
        # Sharing only saves memory. If the files are at fault, `fill` says so again below.
        with suppress(OSError), _turn_at(sharing_file, _PATIENCE + size / _BYTES_A_SECOND) as file:
            held = {place: found for place in file.read().split() if (found := _name_at(place))}
            places = [place for place in held if held[place] == name]
            descriptor = _borrow(places, name) or _create(name, size, fill)
            memory = _map(descriptor, size)
            with suppress(OSError):
                file.truncate(0)
                print(*held, f"/proc/{os.getpid()}/fd/{descriptor}", file=file, flush=True)
            return memory
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    fill(memory)
    return memory


@contextmanager
def _turn_at(sharing_file: Path, seconds: float) -> Iterator[TextIO]:
    deadline = time.monotonic() + seconds
    with sharing_file.open("a+", errors="replace") as file:
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.01)
        file.seek(0)
        yield file


def _name_at(place: str) -> str | None:
    """Return the name of the memory file at a place in /proc, if one is still there."""
    with suppress(OSError, ValueError):
        if (target := str(Path(place).readlink())).startswith("/memfd:"):
            return target.removeprefix("/memfd:").removesuffix(" (deleted)")
    return None


if sys.platform == "linux":
    _SEALS = fcntl.F_SEAL_SEAL | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_WRITE

    def _borrow(places: list[str], name: str) -> int | None:
        for place in places:
            with suppress(OSError), Path(place).open("rb", buffering=0) as file:
                # The place may have passed to another file, or to another user's process.
                is_same = _name_at(f"/proc/self/fd/{file.fileno()}") == name
                is_ours = os.fstat(file.fileno()).st_uid == os.geteuid()
                if is_same and is_ours and fcntl.fcntl(file, fcntl.F_GET_SEALS) & _SEALS == _SEALS:
                    return os.dup(file.fileno())
        return None

    def _create(name: str, size: int, fill: Fill) -> int:
        with ExitStack() as on_failure:
            descriptor = os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
            on_failure.callback(os.close, descriptor)
            os.ftruncate(descriptor, size)
            with mmap.mmap(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE) as memory:
                fill(memory)
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, _SEALS)
            on_failure.pop_all()
        return descriptor

    def _map(descriptor: int, size: int) -> mmap.mmap:
        """Map privately, since numba would compile again for arrays that cannot be written."""
        with ExitStack() as on_failure:
            on_failure.callback(os.close, descriptor)
            memory = mmap.mmap(descriptor, size, access=mmap.ACCESS_COPY)
            weakref.finalize(memory, on_failure.pop_all().close)
        return memory
