"""A snapshot's folder: one .npy file for each array, and a manifest with their checksums."""

import hashlib
import io
import math
import mmap
import os
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from penchant.errors import PenchantError, Unavailable
from penchant.snapshots import memory
from penchant.system import sync

FORMAT = 2
MANIFEST = "manifest.json"
# Hashing and syncing release the GIL, and the disk takes several syncs in one go.
_THREADS = 4
_LONGEST_MANIFEST = 1 << 28
_ARRAY_NAME = re.compile(r"[\w.-]+")


class Damaged(PenchantError):
    """A snapshot is not as it was written."""


class Missing(Unavailable):
    """There is no trace of a snapshot. It may be gone, or this process may have a wrong setting."""


class NewerFormat(PenchantError):
    """A snapshot is sound, but a later release wrote it."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    arrays: dict[str, np.ndarray]
    facts: dict[str, Any]  # the rest of the manifest


def write(folder: Path, snapshot: Snapshot) -> str:
    """Fill an empty folder and sync it. Return the manifest's checksum, which vouches for all of it."""

    def write_array(name: str) -> str:
        array = snapshot.arrays[name]
        return _write_file(folder / f"{name}.npy", lambda file: np.save(file, array, allow_pickle=False))

    with ThreadPoolExecutor(_THREADS) as pool:
        checksums = dict(zip(snapshot.arrays, pool.map(write_array, snapshot.arrays), strict=True))
    manifest = {"format": FORMAT, "arrays": checksums, **snapshot.facts}
    text = orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY)
    checksum = _write_file(folder / MANIFEST, lambda file: file.write(text))
    sync(folder)
    return checksum


def read(folder: Path, checksum: str, sharing_file: Path | None = None, is_copy: bool = False) -> Snapshot:
    """Copy the arrays into memory and verify every byte there, so that the files may change at any time.

    Processes with the same `sharing_file` share the memory. Files that have changed since are read again, to
    find the damage, unless they are only a copy of the snapshot.
    """
    manifest = read_manifest(folder, checksum)
    checksums: Mapping[str, str] = manifest.pop("arrays")
    files = {name: folder / f"{name}.npy" for name in checksums}
    spans, stamps, end = {}, [], 0
    with _expecting_files():
        for name, file in files.items():
            found = _measure(file)
            spans[name] = slice(end, end + found.st_size)
            stamps.append((found.st_ino, found.st_size, found.st_ctime_ns))
            end += found.st_size + -found.st_size % mmap.PAGESIZE

    def fill(target: mmap.mmap) -> None:
        # On one thread, since a worker does this beside its requests.
        for name, file in files.items():
            with _expecting_files(), file.open("rb") as source, memoryview(target)[spans[name]] as content:
                source.readinto(content)
                _compare(file, hashlib.sha256(content).hexdigest(), checksums[name])

    identity = hashlib.sha256(repr((checksums, None if is_copy else stamps)).encode()).hexdigest()
    content = np.frombuffer(memory.hold(f"penchant-{identity}", max(end, 1), fill, sharing_file), np.uint8)
    # Touch each page now, or the first requests would wait for as many faults.
    content[:: mmap.PAGESIZE].sum()
    return Snapshot({name: _array_in(content[span]) for name, span in spans.items()}, manifest)


def verify(folder: Path, checksum: str) -> None:
    """Check every byte of the files, and keep none."""
    for name, expected in read_manifest(folder, checksum)["arrays"].items():
        with _expecting_files():
            _measure(file := folder / f"{name}.npy")
            _compare(file, _checksum(file), expected)


def read_manifest(folder: Path, checksum: str) -> dict[str, Any]:
    with _expecting_files(), (folder / MANIFEST).open("rb") as file:
        text = file.read(min(os.fstat(file.fileno()).st_size, _LONGEST_MANIFEST))
    _compare(folder / MANIFEST, hashlib.sha256(text).hexdigest(), checksum)
    manifest: dict[str, Any] = {}
    with suppress(ValueError):
        manifest = orjson.loads(text)
    match manifest:
        case {"format": int(found)} if found > FORMAT:
            raise NewerFormat(
                f"The snapshot has format {found}, and this Penchant reads only up to {FORMAT}. "
                "Upgrade Penchant, or train again for a snapshot that it can read."
            )
        # An array's name becomes a path, which must not lead out of the folder.
        case {"format": int(), "arrays": dict(arrays), **facts} if all(map(_ARRAY_NAME.fullmatch, arrays)):
            return {"arrays": arrays, **facts}
    raise Damaged(f"{MANIFEST} is not a snapshot's manifest")


@contextmanager
def _expecting_files() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
        raise Damaged(f"{Path(error.filename).name} is missing") from None


def _measure(path: Path) -> os.stat_result:
    """Refuse a file whose length is not what its header says, before any memory is spent on it."""
    with path.open("rb") as file:
        found = os.fstat(file.fileno())
        try:
            shape, _, dtype = _read_header(file)
        except OSError:
            raise
        except Exception:
            # NumPy parses the header as Python, which fails in many ways.
            raise Damaged(f"{path.name} does not match its checksum") from None
        if dtype.hasobject or found.st_size != file.tell() + math.prod(shape) * dtype.itemsize:
            raise Damaged(f"{path.name} does not match its checksum")
    return found


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)


def _array_in(content: np.ndarray) -> np.ndarray:
    """Return the array in the bytes of a .npy file, without a copy."""
    header = io.BytesIO(content[: mmap.PAGESIZE].tobytes())
    shape, is_fortran, dtype = _read_header(header)
    return content[header.tell() :].view(dtype).reshape(shape, order="F" if is_fortran else "C")


def _write_file(path: Path, fill: Callable[[BinaryIO], object]) -> str:
    with path.open("xb") as file:
        fill(file)
    path.chmod(0o444)
    sync(path)
    return _checksum(path)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _compare(path: Path, found: str, expected: str) -> None:
    if found != expected:
        raise Damaged(f"{path.name} does not match its checksum")
