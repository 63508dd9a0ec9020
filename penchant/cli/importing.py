"""`penchant import`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from penchant.cli.installation import open_installation
from penchant.errors import PenchantError
from penchant.progress import progress_bar

app = typer.Typer()

_RESULTS = {
    "added": "Added",
    "replaced": "Updated",
    "removed": "Deleted, as the source lacks them",
    "same": "Already stored",
    "older": "Ignored, as the stored ones are newer",
    "gone": "Ignored, as they were deleted or erased here",
    "conflict": "Left as they are here (--replace takes the source's)",
}


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help, show_default=False)


def _text(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def _column(role: str, holding: str) -> Any:
    return _text(f"--{role}", "COLUMN", f"The column of {holding}.")


@app.command("import")
def import_(
    file: Annotated[Path | None, typer.Argument(help="The file, or - for standard input.")] = None,
    items: Annotated[bool, _flag("--items", "Import the catalogue.")] = False,
    seen: Annotated[bool, _flag("--seen", "Import what users bought, read or dismissed.")] = False,
    url: Annotated[str | None, _text("--from", "URL", "Read from this database, not from a file.")] = None,
    query: Annotated[str | None, _text("--query", "SQL", "The SELECT to run there.")] = None,
    dry_run: Annotated[bool, _flag("--dry-run", "Say what would happen, and change nothing.")] = False,
    skip_bad: Annotated[bool, _flag("--skip-bad", "Write bad rows to rejects.csv; import the rest.")] = False,
    replace: Annotated[
        bool | None, _flag("--replace/--keep", "Whether an undated row replaces a different stored one.")
    ] = None,
    mirror: Annotated[bool, _flag("--mirror", "Delete what the source does not have.")] = False,
    mass_deletion: Annotated[bool, _flag("--allow-mass-deletion", "Let --mirror delete over 10%.")] = False,
    scale: Annotated[str | None, _text("--scale", "LOW..HIGH", "The scale, for a first import.")] = None,
    unrated: Annotated[list[str] | None, _text("--unrated", "VALUE", "Drop this value. Repeatable.")] = None,
    user: Annotated[str | None, _column("user", "user ids")] = None,
    item: Annotated[str | None, _column("item", "item ids")] = None,
    rating: Annotated[str | None, _column("rating", "ratings")] = None,
    time: Annotated[str | None, _column("time", "times")] = None,
    title: Annotated[str | None, _column("title", "titles")] = None,
    categories: Annotated[str | None, _column("categories", "categories")] = None,
    group: Annotated[str | None, _column("group", "groups")] = None,
    attribute: Annotated[list[str] | None, _column("attribute", "an attribute to keep. Repeatable")] = None,
    ignore: Annotated[
        list[str] | None, _text("--ignore", "COLUMN", "Pass over a column. Repeatable.")
    ] = None,
    wide: Annotated[bool, _flag("--wide", "Each row is a user and each column an item.")] = False,
    row_numbers: Annotated[bool, _flag("--row-numbers", "With --wide, number the users from 1.")] = False,
    header: Annotated[bool | None, _flag("--header/--no-header", "Whether the first row has names.")] = None,
    delimiter: Annotated[
        str | None, _text("--delimiter", "TEXT", r"What separates cells; \t is a tab.")
    ] = None,
    separator: Annotated[str | None, _text("--category-separator", "TEXT", "In place of |.")] = None,
    encoding: Annotated[str, _text("--encoding", "NAME", "Such as cp1252 or utf-16.")] = "utf-8",
    sheet: Annotated[str | None, _text("--sheet", "NAME", "The workbook's sheet.")] = None,
    day_first: Annotated[bool | None, _flag("--day-first/--month-first", "How to read 01/02/2024.")] = None,
    timezone: Annotated[str, _text("--timezone", "NAME", "The zone of times that name none.")] = "UTC",
) -> None:
    """Load ratings, seen events or the catalogue, all or nothing.

    The source is CSV or other delimited text, JSON, JSON Lines, Parquet, a workbook or a database.
    Its format and columns are found by themselves. A COLUMN is a name, a position from 1, or "none".
    """
    from penchant.files.formats.query import SqlSource
    from penchant.files.importing import Import
    from penchant.files.options import ReadOptions
    from penchant.scale import Scale
    from penchant.store.bulk.merging import Policy
    from penchant.system import launched_at

    source = SqlSource(url, query) if url and query else file
    if source is None or (file and (url or query)):
        raise PenchantError("Give either a file, or --from URL with --query SQL.")
    if items + seen + wide > 1:
        raise PenchantError("Give only one of --items, --seen and --wide.")
    if (row_numbers and not wide) or (attribute and not items):
        raise PenchantError("--row-numbers goes with --wide, and --attribute with --items.")
    roles = ("user", "item", "rating", "time", "title", "categories", "group")
    named = zip(roles, (user, item, rating, time, title, categories, group), strict=True)
    options = ReadOptions(
        subject="items" if items else "seen" if seen else "ratings",
        encoding=encoding,
        delimiter="\t" if delimiter == r"\t" else delimiter,
        sheet=sheet,
        header=header,
        columns={role: name for role, name in named if name is not None},
        ignore=ignore or (),
        unrated=unrated or (),
        wide=wide,
        row_numbers=row_numbers,
        day_first=day_first,
        timezone=timezone,
        attributes=attribute or (),
        category_separator=separator,
    )
    policy = Policy(
        "stop" if replace is None else "replace" if replace else "keep", mirror, mass_deletion, dry_run
    )
    chosen_scale = Scale.parse(scale) if scale else None
    rejects_folder = Path.cwd() if skip_bad else None
    # Unwinding removes the scratch copy of the data.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_installation() as (_, store), progress_bar() as report:
        job = Import(source, options, policy, chosen_scale, rejects_folder, print, report)
        counts: dict[Any, int] = job.run(store, launched_at())
    if dry_run:
        print("This is a dry run, and nothing was changed. An import would give:")
    for result, label in _RESULTS.items():
        if counts[result] or result == "added":
            print(f"{label}: {counts[result]:,}")
