"""A Recommender in a folder: a snapshot with the ids added, and a small file that points to it.

Replacing that file is the one step that changes what loads, so a save that fails leaves the one before.
"""

import re
import secrets
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from penchant.errors import PenchantError
from penchant.items import Item
from penchant.model.model import Model
from penchant.recommender.in_memory import Contents
from penchant.snapshots import format
from penchant.system import sync

_POINTER = "recommender.json"
_SNAPSHOT_NAME = re.compile("snapshot-[0-9a-f]{16}")
_LISTS = "pair_names", "user_ids", "items", "events"


def save(folder: Path, contents: Contents) -> None:
    arrays, numbers = contents.model.pack()
    for name in _LISTS:
        arrays[f"library.{name}"] = np.frombuffer(
            orjson.dumps(getattr(contents, name), default=tuple), np.uint8
        )
    snapshot = format.Snapshot(arrays, {"model": numbers, "metrics": contents.metrics})
    target = folder / f"snapshot-{secrets.token_hex(8)}"
    try:
        former = _read_pointer(folder)[0] if (folder / _POINTER).exists() else None
        # The ratings are in there.
        target.mkdir(mode=0o700, parents=True)
        try:
            pointer = {"snapshot": target.name, "checksum": format.write(target, snapshot)}
            (target / _POINTER).write_bytes(orjson.dumps(pointer))
            sync(target / _POINTER)
        except BaseException:
            shutil.rmtree(target, ignore_errors=True)
            raise
        (target / _POINTER).replace(folder / _POINTER)
        sync(folder)
    except OSError as error:
        raise PenchantError(f"Cannot save to {folder}: {error}.") from None
    if former:
        shutil.rmtree(former, ignore_errors=True)


def load(folder: Path) -> Contents:
    try:
        snapshot = format.read(*_read_pointer(folder))
    except format.Damaged as error:
        raise PenchantError(f"The recommender in {folder} is damaged: {error}.") from None
    except (FileNotFoundError, NotADirectoryError):
        raise PenchantError(
            f"{folder} is not a folder that `Recommender.save` wrote: it has no {_POINTER}."
        ) from None
    except OSError as error:
        raise PenchantError(f"Cannot read {folder}: {error}.") from None
    names, users, items, events = (orjson.loads(snapshot.arrays[f"library.{name}"].data) for name in _LISTS)
    model = Model.unpack(snapshot.arrays, snapshot.facts["model"])
    return Contents(model, snapshot.facts["metrics"], names, users, [Item(*row) for row in items], events)


def _read_pointer(folder: Path) -> tuple[Path, str]:
    """Return the snapshot's folder, and its checksum."""
    try:
        pointer: Any = orjson.loads((folder / _POINTER).read_bytes())
        if _SNAPSHOT_NAME.fullmatch(pointer["snapshot"]):
            return folder / pointer["snapshot"], pointer["checksum"]
    except (ValueError, TypeError, KeyError):
        pass
    raise PenchantError(f"{folder / _POINTER} is damaged, or is not a file that `Recommender.save` wrote.")
