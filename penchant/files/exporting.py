"""Exports to CSV, JSON Lines or Parquet, in a form that an import reads back exactly."""

import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.options import Subject
from penchant.files.workspace import identifier, literal, open_workspace
from penchant.store.bulk.dumps import all_items, all_pairs
from penchant.store.bulk.merging import RATINGS, SEEN
from penchant.store.database import Store

ColumnType: TypeAlias = Literal["text", "integer", "number", "flag", "time", "list", "object"]
COLUMNS: dict[str, dict[str, ColumnType]] = {
    "ratings": {"user": "text", "item": "text", "rating": "number", "rated_at": "time"},
    "seen": {"user": "text", "item": "text", "dismissed": "flag", "seen_at": "time"},
    "items": {
        "item": "text",
        "title": "text",
        "categories": "list",
        "group": "text",
        "hidden": "flag",
        "attributes": "object",
        "added_at": "time",
    },
    "recommendations": {
        "user": "text",
        "rank": "integer",
        "item": "text",
        "score": "number",
        "rating": "number",
    },
}
_SPOOLED = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "flag": "BOOLEAN",
    "time": "BIGINT",
    "list": "VARCHAR[]",
    "object": "JSON",
}
_FORMATS = {"csv": "csv", "jsonl": "json", "ndjson": "json", "parquet": "parquet"}


def export(store: Store, kind: Subject, path: Path, format: str | None = None) -> int:
    if kind != "items":
        return write_rows(
            path, format, COLUMNS[kind], all_pairs(store, RATINGS if kind == "ratings" else SEEN)
        )
    rows = (
        (
            item.id,
            item.title,
            item.categories,
            item.group,
            item.hidden,
            item.attributes or None,
            item.added_at,
        )
        for item in all_items(store)
    )
    return write_rows(path, format, COLUMNS[kind], rows)


def write_rows(
    path: Path, format: str | None, columns: Mapping[str, ColumnType], rows: Iterable[Sequence[Any]]
) -> int:
    """Write to a file, which appears whole or not at all, or to standard output for "-". Count the rows."""
    name, to_output = path.name.lower(), str(path) == "-"
    format = _FORMATS.get(format or ("csv" if to_output else name.removesuffix(".gz").rpartition(".")[2]))
    if format is None:
        raise PenchantError("End the file's name in .csv, .jsonl or .parquet, or give one as --format.")
    options = f"FORMAT {format}" + (", COMPRESSION gzip" if name.endswith(".gz") else "")
    selected = ", ".join(
        f"{_value(identifier(n), kind, format)} AS {identifier(n)}" for n, kind in columns.items()
    )
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise PenchantError(
            f"{path} cannot be written. Give a file in a folder that exists, or - for a pipe."
        )
    with (
        open_workspace() as workspace,
        TemporaryDirectory(prefix=".export-", dir=workspace.folder if to_output else path.parent) as folder,
    ):
        source = workspace.spool(rows, {name: _SPOOLED[kind] for name, kind in columns.items()})
        draft = Path(folder, "draft").absolute()
        (count,) = workspace.one(f"COPY (SELECT {selected} {source}) TO {literal(draft)} ({options})")
        if to_output:
            with draft.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        else:
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
    return int(count)


def _value(column: str, kind: ColumnType, format: str) -> str:
    if kind == "time" and format == "parquet":
        return f"epoch_ms({column}) AT TIME ZONE 'UTC'"
    if kind == "time":
        return f"replace(strftime(epoch_ms({column}), '%Y-%m-%dT%H:%M:%S.%gZ'), '.000Z', 'Z')"
    if format == "csv" and kind == "text":
        return cells.guarded(column)
    if format == "csv" and kind == "list":
        # Names that bars would not bring back as they are go as JSON.
        joined, odd = f"array_to_string({column}, '|')", literal(r"[|,;\[({]|^[\s\p{Z}]|[\s\p{Z}]$")
        is_odd = f"list_bool_or([regexp_matches(name, {odd}) FOR name IN {column}])"
        return (
            f"CASE WHEN {is_odd} THEN to_json({column})::VARCHAR ELSE nullif({cells.guarded(joined)}, '') END"
        )
    return column
