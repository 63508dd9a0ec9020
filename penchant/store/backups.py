"""Backing up and restoring a SQLite file, and starting a new history after any restore."""

import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import update

from penchant.errors import PenchantError
from penchant.snapshots.format import sync
from penchant.store import tables
from penchant.store.database import Store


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


def renew_epoch(store: Store) -> str:
    """Disown every snapshot, make workers start over, and ask for a training. Return the former epoch."""
    with store.change() as change:
        former = change.state.epoch
        change.state = change.state._replace(epoch=str(uuid.uuid4()), active_version=None, pinned=False)
        change.request_training()
        change.connection.execute(update(tables.versions).values(pruned=True))
        change.connection.execute(update(tables.trainer).values(holder=None, held_until=0, stage=None))
    return former


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=beside.parent, prefix=".penchant-") as folder:
        file = Path(folder) / "copy.db"
        file.touch(mode=0o600)
        yield file
