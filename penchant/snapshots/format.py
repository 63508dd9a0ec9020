"""A snapshot's folder: one .npy file for each array, and a manifest with their checksums."""

import hashlib
import mmap
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson

from penchant.errors import PenchantError

FORMAT = 1
MANIFEST = "manifest.json"
# Hashing and syncing release the GIL, and the disk takes several syncs in one go.
_THREADS = 4


class Damaged(PenchantError):
    """A snapshot is not as it was written."""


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


def read(folder: Path, checksum: str) -> Snapshot:
    """Verify every byte, and map the arrays. Processes share their pages, and a write would stay private."""
    try:
        manifest = read_manifest(folder, checksum)
        checksums: Mapping[str, str] = manifest.pop("arrays")
        # On one thread, since a worker does this beside its requests.
        arrays = {name: _map(folder / f"{name}.npy", one) for name, one in checksums.items()}
    except FileNotFoundError as error:
        raise Damaged(f"{Path(error.filename).name} is missing") from None
    return Snapshot(arrays, manifest)


def read_manifest(folder: Path, checksum: str) -> dict[str, Any]:
    _verify(folder / MANIFEST, checksum)
    manifest: dict[str, Any] = orjson.loads((folder / MANIFEST).read_bytes())
    if (found := manifest.pop("format")) > FORMAT:
        raise NewerFormat(
            f"The snapshot has format {found}, and this Penchant reads only up to {FORMAT}. "
            "Upgrade Penchant, or run `penchant train` for a snapshot that it can read."
        )
    return manifest


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _map(path: Path, checksum: str) -> np.ndarray:
    _verify(path, checksum)
    array = np.asarray(np.load(path, mmap_mode="c"))
    # Touch each page now, or the first requests would wait for as many faults.
    array.ravel("K")[:: mmap.PAGESIZE // array.itemsize].sum()
    return array


def _write_file(path: Path, fill: Callable[[BinaryIO], object]) -> str:
    with path.open("xb") as file:
        fill(file)
    # Workers have the file mapped, so a change in place would reach their answers.
    path.chmod(0o444)
    sync(path)
    return _checksum(path)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _verify(path: Path, checksum: str) -> None:
    if _checksum(path) != checksum:
        raise Damaged(f"{path.name} does not match its checksum")
