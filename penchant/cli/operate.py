"""Commands that look after an installation: trainer, migrate, status, backup, restore and scale."""

from pathlib import Path
from typing import Annotated

import typer

from penchant.cli import keys, models
from penchant.cli.installation import open_installation, refuse_empty
from penchant.cli.tables import ago, print_table
from penchant.errors import PenchantError
from penchant.phrases import counted

app = typer.Typer()
app.add_typer(models.app, name="models")
app.add_typer(keys.app, name="keys")


@app.command()
def trainer(
    check: Annotated[
        bool, typer.Option("--check", help="Only check that a trainer holds the lease.")
    ] = False,
) -> None:
    """Run the background trainer alone.

    Any number may run against one database. One trains, and the others stand by.
    """
    if check:
        from penchant.store.trainings import activity

        with open_installation() as (_, store):
            if not activity(store).trainer_running:
                raise PenchantError("No trainer is running. Start one with `penchant trainer`.")
        return

    from penchant.service.monitoring import logs
    from penchant.settings import Settings
    from penchant.store.opening import open_store
    from penchant.trainer.background.loop import run

    settings = Settings()
    open_store(settings).close()
    logs.configure()
    run(settings)


@app.command()
def migrate() -> None:
    """Bring the database's schema up to date.

    A SQLite file is first backed up into its folder.
    """
    from penchant.settings import Settings
    from penchant.store.opening import open_store
    from penchant.store.tables import SCHEMA

    with open_store(Settings(), upgrade=True) as store:
        print(f"{store.location} is up to date, at schema {SCHEMA}.")


@app.command()
def status() -> None:
    """Show what is stored, what serves, and what the trainer did."""
    from penchant.snapshots.storage import SnapshotStore
    from penchant.store.statistics import count_totals
    from penchant.store.status import read_status

    with open_installation() as (settings, store):
        now, totals = read_status(store), count_totals(store)
    others = map(counted, (totals.seen, totals.users, totals.items), ("seen event", "user", "item"))
    lines = {
        "Database": store.location,
        "Snapshots": SnapshotStore(settings).location,
        "Stored": f"{counted(totals.ratings, 'rating')} on the scale {now.scale}, {', '.join(others)}",
        "Active": "no version yet",
    }
    if now.active:
        trained = f"trained {ago(now.active.created_at)} on {now.active.trained_on}"
        lines["Active"] = f"version {now.active.number}, {trained}"
        if now.pinned:
            lines["Pinned"] = "until `penchant models release`"
        if now.active.damage:
            lines["Damaged"] = f"{now.active.damage}; the newest sound version serves in its place"
    lines["Not yet trained on"] = counted(now.events_since, "event")
    last = now.activity
    lines["Trainer"] = "running" if last.trainer_running else "not running"
    if last.stage:
        lines["Training now"] = last.stage + (f", {last.share_done:.0%}" if last.share_done else "")
    elif now.training_requested:
        lines["Trainer"] += "; a training is requested"
    if last.finished_at:
        lines["Last training"] = (
            f"{last.outcome} {ago(last.finished_at)}, after {last.seconds:.1f} s: {last.detail}"
        )
        lines["Trainings"] = f"{last.trainings:,}, of which {last.failures:,} failed"
    print_table(None, lines.items())


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The file to create.")]) -> None:
    """Copy the SQLite database to a file, while the service runs."""
    from penchant.store.sqlite import back_up

    with open_installation() as (_, store):
        if not store.file:
            raise PenchantError("Back up PostgreSQL with: pg_dump -Fc -t 'penchant_*' -f FILE DATABASE_URL")
        refuse_empty(store, "no backup was made")
        back_up(store.file, file)
    print(f"Backed up {store.location} to {file}.")


@app.command()
def restore(
    file: Annotated[Path | None, typer.Argument(help="A file that `penchant backup` wrote.")] = None,
    already_loaded: Annotated[
        bool,
        typer.Option("--already-loaded", help="Finish a restore that another tool made, such as pg_restore."),
    ] = False,
) -> None:
    """Replace the database with a backup.

    The replaced SQLite file is kept beside the new one. Snapshots are discarded, and a training is requested.
    """
    from penchant.settings import Settings
    from penchant.snapshots.storage import SnapshotStore
    from penchant.store import restoring
    from penchant.store.engines import database_url, sqlite_file
    from penchant.store.restoring import renew_epoch

    settings = Settings()
    snapshot_store, database = SnapshotStore(settings), sqlite_file(database_url(settings))
    if already_loaded and not file:
        with open_installation() as (_, store):
            replaced = restoring.Replaced(epoch=renew_epoch(store))
    elif not database:
        raise PenchantError("Load the dump with pg_restore, then run `penchant restore --already-loaded`.")
    elif file and not already_loaded:
        replaced = restoring.restore(settings, database, file)
    else:
        raise PenchantError("Name a backup file, or pass --already-loaded, but not both.")
    print("Restored. The trainer will make a new version; without one running, run `penchant train`.")
    print("Repeat any erasures and key revocations that were made after the backup.")
    if replaced.kept_at:
        print(f"The replaced database is kept at {replaced.kept_at}.")
    if replaced.was_damaged:
        print("It was damaged.")
    if replaced.epoch:
        snapshot_store.remove(replaced.epoch)


# A scale may start with a minus sign.
@app.command(context_settings={"ignore_unknown_options": True})
def scale(
    new: Annotated[str | None, typer.Argument(metavar="[LOW..HIGH]", help="Such as 0.5..5.")] = None,
) -> None:
    """Show the rating scale, or change it to any that the ratings fit."""
    from penchant.scale import Scale
    from penchant.store.scales import change_scale

    # The setting may already name the new scale.
    with open_installation(rating_scale=None) as (_, store):
        if new is not None:
            change_scale(store, Scale.parse(new))
        print(f"The scale is {store.state().scale}.")
