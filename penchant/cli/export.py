"""`penchant export`."""

import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from penchant.cli.installation import open_installation, refuse_empty
from penchant.errors import PenchantError
from penchant.progress import progress_bar
from penchant.service.limits import LIST_LENGTH

app = typer.Typer()


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A .csv, .jsonl or .parquet file, or - for standard output.")],
    items: Annotated[bool, typer.Option("--items", help="Export the catalogue.")] = False,
    seen: Annotated[bool, typer.Option("--seen", help="Export the seen events.")] = False,
    format: Annotated[
        str | None, typer.Option(metavar="csv|jsonl|parquet", help="Overrides the name.")
    ] = None,
    recommendations: Annotated[
        bool, typer.Option("--recommendations", help="Export every user's list.")
    ] = False,
    k: Annotated[int, typer.Option("-k", "--k", min=1, max=LIST_LENGTH, help="The length of a list.")] = 10,
    rank_by: Annotated[
        Literal["relevance", "rating"], typer.Option(help="The order of a list.")
    ] = "relevance",
) -> None:
    """Write all ratings, seen events, items or recommendations to a file."""
    from penchant.files import exporting
    from penchant.files.exporting import write_rows

    if items + seen + recommendations > 1:
        raise PenchantError("Give only one of --items, --seen and --recommendations.")
    # Unwinding removes the scratch copy of the data.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_installation() as (settings, store), progress_bar() as report:
        if file.is_file():
            refuse_empty(store, f"{file} stays as it is")
        report("Exporting", 0, 0)
        if recommendations:
            from penchant.files.recommendations import recommendations as lists_of_all

            rows = lists_of_all(settings, k, rank_by)
            what = f"{write_rows(file, format, exporting.COLUMNS['recommendations'], rows):,} recommendations"
        else:
            count = exporting.export(store, "items" if items else "seen" if seen else "ratings", file, format)
            ratings = f"ratings on the scale {store.state().scale}"
            what = f"{count:,} {'items' if items else 'seen events' if seen else ratings}"
    typer.echo(f"Exported {what}.", err=True)
