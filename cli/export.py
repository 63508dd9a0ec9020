"""`penchant export`."""

from pathlib import Path
from typing import Annotated

import typer

from penchant.errors import PenchantError

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A .csv, .jsonl or .parquet file, or - for standard output.")],
    items: Annotated[bool, typer.Option("--items", help="Export the catalogue.")] = False,
    seen: Annotated[bool, typer.Option("--seen", help="Export the seen events.")] = False,
    format: Annotated[
        str | None, typer.Option(metavar="csv|jsonl|parquet", help="Overrides the name.")
    ] = None,
) -> None:
    """Write all ratings, seen events or items to a file."""
    from penchant.files import exporting
    from penchant.settings import Settings
    from penchant.store.opening import open_store

    if items + seen > 1:
        raise PenchantError("Give only one of --items and --seen.")
    with open_store(Settings()) as store:
        count = exporting.export(store, "items" if items else "seen" if seen else "ratings", file, format)
        what = "items" if items else "seen events" if seen else f"ratings on the scale {store.state().scale}"
    typer.echo(f"Exported {count:,} {what}.", err=True)
