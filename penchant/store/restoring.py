"""Putting a backup in the place of the SQLite file, and starting a new epoch after any restore."""

import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import update

from penchant import times
from penchant.errors import PenchantError
from penchant.settings import Settings
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.opening import open_store
from penchant.store.sqlite import back_up, create_file, scratch_file


@dataclass(frozen=True, slots=True)
class Replaced:
    """The database that a restore took away."""

    kept_at: Path | None = None
    epoch: str | None = None
    was_damaged: bool = False


def restore(settings: Settings, database: Path, backup: Path) -> Replaced:
    """Replace the database in one transaction, which a running service follows. The old one is kept."""
    try:
        _check(backup)
        is_new = not database.exists()
        create_file(database)
        with scratch_file(database) as copy:
            with closing(_read_only(backup)) as source:
                source.execute("VACUUM INTO ?", [str(copy)])
            of_copy = settings.model_copy(update={"database_url": f"sqlite:///{copy}"})
            with open_store(of_copy, upgrade=True) as store:
                renew_epoch(store)
            with Store(settings) as store, store.turn_to_write():
                replaced = Replaced() if is_new else _set_aside(database)
                create_file(database)
                with closing(sqlite3.connect(copy)) as source, closing(sqlite3.connect(database)) as target:
                    source.backup(target)
    except (OSError, sqlite3.Error) as error:
        raise PenchantError(f"Cannot restore {backup}: {getattr(error, 'strerror', error)}.") from error
    return replaced


def renew_epoch(store: Store) -> str:
    """Disown every snapshot, make workers start over, and ask for a training. Return the former epoch."""
    with store.change() as change:
        former = change.state.epoch
        change.state = change.state._replace(epoch=str(uuid.uuid4()), active_version=None, pinned=False)
        change.request_training()
        change.connection.execute(update(tables.versions).values(pruned=True))
        change.connection.execute(update(tables.trainer).values(holder=None, held_until=0, stage=None))
    return former


def _check(backup: Path) -> None:
    if not backup.is_file():
        raise PenchantError(f"There is no file {backup}.")
    if _sound_epoch(backup) is None:
        raise PenchantError(f"{backup} is damaged, or is not a backup of Penchant. Nothing was changed.")


def _set_aside(database: Path) -> Replaced:
    kept_at = database.with_name(f"before-restore-{times.now()}.db")
    if epoch := _sound_epoch(database):
        back_up(database, kept_at)
        return Replaced(kept_at, epoch)
    # SQLite neither copies nor overwrites a damaged file, and its log must not meet the new one.
    for suffix in ("", "-wal", "-shm"):
        if (file := Path(f"{database}{suffix}")).exists():
            file.rename(f"{kept_at}{suffix}")
    return Replaced(kept_at, was_damaged=True)


def _sound_epoch(file: Path) -> str | None:
    try:
        with closing(_read_only(file)) as connection:
            connection.execute("PRAGMA cache_size = -400000")
            if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                return None
            return str(connection.execute(f"SELECT epoch FROM {tables.state.name}").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"):
            return None
        raise


def _read_only(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)
