"""`penchant models`: the history of versions, and rollback."""

from typing import TYPE_CHECKING, Annotated

import typer

from penchant.cli.installation import open_installation
from penchant.cli.tables import ago, print_table

if TYPE_CHECKING:
    from penchant.store.state import State
    from penchant.store.versions import Version

app = typer.Typer(help="List versions, roll back, or ask for a training.", no_args_is_help=True)


@app.command("list")
def list_versions(
    with_pruned: Annotated[
        bool, typer.Option("--all", help="Include versions whose snapshots are gone.")
    ] = False,
) -> None:
    """List the versions with their held-out metrics, newest first."""
    from penchant.store import versions

    with open_installation() as (_, store):
        listed, state = versions.list_versions(store, with_pruned=with_pruned), store.state()
    if listed:
        header = ["Version", "Trained", "Ratings", "Algorithm", "RMSE", "NDCG@10", "Seconds", "State"]
        print_table(header, (_describe(version, state) for version in listed))
    else:
        print("There is no version yet. Run `penchant train`, or `penchant serve`, which trains by itself.")


@app.command()
def activate(version: Annotated[int, typer.Argument(help="A number from `penchant models list`.")]) -> None:
    """Make a version serve, and pin it until `release`."""
    from penchant.snapshots import registry
    from penchant.snapshots.storage import SnapshotStore

    with open_installation() as (settings, store):
        registry.activate(store, SnapshotStore(settings), version)
    print(f"Version {version} is active, and stays so until `penchant models release`.")


@app.command()
def release() -> None:
    """End a rollback, so that the next training's version serves."""
    from penchant.store import versions

    with open_installation() as (_, store):
        was_pinned = versions.release(store)
    print("Released. A training is requested." if was_pinned else "No version is pinned.")


@app.command()
def retrain() -> None:
    """Ask the background trainer for a training now."""
    from penchant.store import trainings

    with open_installation() as (_, store):
        trainings.request_training(store)
        is_running = trainings.activity(store).trainer_running
    print("A training is requested." + ("" if is_running else " No trainer is running, so it waits for one."))


def _describe(version: "Version", state: "State") -> list[str]:
    is_active = version.number == state.active_version
    notes = [
        is_active and "active",
        is_active and state.pinned and "pinned",
        version.pruned and "pruned",
        version.damage and f"damaged: {version.damage}",
        version.rejection_reason and f"refused: {version.rejection_reason}",
    ]
    metrics = version.record["metrics"].get("model", {})
    return [
        str(version.number),
        ago(version.created_at),
        f"{version.rating_count:,}",
        version.record["settings"]["algorithm"],
        *("-" if metrics.get(name) is None else f"{metrics[name]:.4f}" for name in ("rmse", "ndcg")),
        f"{version.seconds:.1f}",
        ", ".join(note for note in notes if note),
    ]
