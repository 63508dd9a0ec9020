"""Sources whose values have types: JSON, JSON Lines and Parquet."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from penchant.errors import PenchantError
from penchant.files.cells import whole
from penchant.files.formats.delimited import numbered_lines
from penchant.files.options import Source
from penchant.files.workspace import LONGEST_LINE, Workspace, identifier, literal

MOST_FIELDS = 1000


def read_json(space: Workspace, path: Path) -> Source:
    with path.open(encoding="utf-8") as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(LONGEST_LINE), "")))
        head = list(islice(lines, 2))
    if len(head) == 2 and head[0].startswith("{") and head[0].endswith("}"):
        return read_json_lines(space, path, "JSON Lines", "line")
    if head[0].startswith("["):
        options = "format = 'array'"
    else:
        options = f"format = 'unstructured', maximum_object_size = {min(path.stat().st_size + 1, 1 << 30)}"
    space.run(f"CREATE TABLE documents AS SELECT json FROM read_json_objects({literal(path)}, {options})")
    source = "SELECT rowid + 1 AS line, json FROM documents"
    # An API's answer wraps the records in an object, such as {"ratings": [...]}.
    if not head[0].startswith("[") and space.one("SELECT count(*) FROM documents") == (1,):
        fields = _fields(space.one("SELECT json_structure(json) FROM documents")[0])
        lists = [
            name for name, kind in fields.items() if isinstance(kind, list) and isinstance(kind[0], dict)
        ]
        if len(lists) == 1:
            records = f"json_extract(json, {literal(_pointer(lists[0]))})::JSON[]"
            source = f"""SELECT generate_subscripts(list, 1) AS line, unnest(list) AS json
                FROM (SELECT {records} AS list FROM documents)"""
    return _from_objects(space, source, "JSON", "record")


def read_json_lines(space: Workspace, path: Path, format: str, place: str) -> Source:
    source = f"SELECT line, try_cast(text AS JSON) AS json FROM ({numbered_lines(space, path)})"
    return _from_objects(space, rf"{source} WHERE regexp_matches(text, '\S')", format, place)


def read_parquet(space: Workspace, path: Path) -> Source:
    source = f"read_parquet({literal(path)})"
    types = {name: kind for name, kind, *_ in space.run(f"DESCRIBE FROM {source}")}
    nested = {
        name for name, kind in types.items() if kind.endswith("]") or kind.startswith(("STRUCT", "MAP"))
    }
    cells = []
    for name, kind in types.items():
        cell = f"to_json({identifier(name)})::VARCHAR" if name in nested else f"{identifier(name)}::VARCHAR"
        is_fraction = kind.startswith(("DOUBLE", "FLOAT", "DECIMAL"))
        cells.append(f"coalesce({whole(cell) if is_fraction else cell}, '')")
    _define_records(space, cells, "NULL::VARCHAR", source, "row_number() OVER ()")
    compound = frozenset(at for at, name in enumerate(types) if name in nested or types[name] == "BOOLEAN")
    return Source("Parquet", list(types), place="row", exact=True, compound=compound)


def _from_objects(space: Workspace, source: str, format: str, place: str) -> Source:
    """Take each field's text as it stands. DuckDB's own typing would turn some ids into dates or numbers."""
    types: dict[str, set[str]] = defaultdict(set)
    shapes = (
        f"SELECT json_structure(json) FROM ({source}) WHERE json IS NOT NULL GROUP BY 1 ORDER BY min(line)"
    )
    for (shape,) in space.stream(shapes):
        for name, kind in _fields(shape).items():
            types[name].add(kind if isinstance(kind, str) else "NESTED")
    if not 0 < len(types) <= MOST_FIELDS:
        raise PenchantError(
            f"The source has no records of 1 to {MOST_FIELDS} fields. JSON must be an array of objects, "
            'or one object a line, such as {"user": "ann", "item": "dune", "rating": 4}.'
        )
    cells = []
    for position, kinds in enumerate(types.values(), 1):
        # A field that is null is empty. One that the record lacks stays NULL.
        cell = f"CASE WHEN found[{position}] IS NOT NULL THEN coalesce(found[{position}] ->> '$', '') END"
        cells.append(whole(cell) if "DOUBLE" in kinds else cell)
    pointers = ", ".join(literal(_pointer(name)) for name in types)
    flaw = r"CASE WHEN json IS NULL OR NOT regexp_matches(json, '^\s*\{') THEN 'it is not a JSON object' END"
    _define_records(
        space, cells, flaw, f"(SELECT *, json_extract(json, [{pointers}]) AS found FROM ({source}))"
    )
    compound = frozenset(at for at, kinds in enumerate(types.values()) if kinds & {"NESTED", "BOOLEAN"})
    return Source(format, list(types), place=place, exact=True, compound=compound)


def _define_records(
    space: Workspace, cells: Sequence[str], flaw: str, source: str, line: str = "line"
) -> None:
    space.run(
        f"CREATE VIEW records(line, cells, flaw) AS SELECT {line}, [{', '.join(cells)}], {flaw} FROM {source}"
    )


def _fields(shape: str) -> dict[str, Any]:
    """Each field's type in a result of DuckDB's `json_structure`."""
    try:
        fields = orjson.loads(shape)
    except ValueError:
        raise PenchantError("The JSON is nested too deeply. Keep only the fields that are needed.") from None
    return fields if isinstance(fields, dict) else {}


def _pointer(name: str) -> str:
    return "/" + name.replace("~", "~0").replace("/", "~1")
