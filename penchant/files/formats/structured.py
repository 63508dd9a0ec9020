"""Sources whose values have types: JSON, JSON Lines and Parquet, and how any typed value becomes a cell."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from penchant.errors import PenchantError
from penchant.files.cells import whole
from penchant.files.formats.delimited import numbered_lines
from penchant.files.options import Source
from penchant.files.workspace import LONGEST_LINE, Workspace, identifier, literal
from penchant.ids import text_of

MOST_FIELDS = 1000
COMPOUND = (list, tuple, set, frozenset, dict, np.ndarray, bool, np.bool_)


def read_json(workspace: Workspace, path: Path) -> Source:
    with path.open(encoding="utf-8") as file:
        lines = filter(None, map(str.strip, iter(lambda: file.readline(LONGEST_LINE), "")))
        head = list(islice(lines, 2))
    if len(head) == 2 and head[0].startswith("{") and head[0].endswith("}"):
        return read_json_lines(workspace, path, "JSON Lines", "line")
    if head[0].startswith("["):
        options = "format = 'array'"
    else:
        options = f"format = 'unstructured', maximum_object_size = {min(path.stat().st_size + 1, 1 << 30)}"
    workspace.run(f"CREATE TABLE documents AS SELECT json FROM read_json_objects({literal(path)}, {options})")
    query = "SELECT rowid + 1 AS line, json FROM documents"
    # An API's answer wraps the records in an object, such as {"ratings": [...]}.
    if not head[0].startswith("[") and workspace.one("SELECT count(*) FROM documents") == (1,):
        fields = _fields(workspace.one("SELECT json_structure(json) FROM documents")[0])
        lists = [
            name for name, kind in fields.items() if isinstance(kind, list) and isinstance(kind[0], dict)
        ]
        if len(lists) == 1:
            records = f"json_extract(json, {literal(_pointer(lists[0]))})::JSON[]"
            query = f"""SELECT generate_subscripts(list, 1) AS line, unnest(list) AS json
                FROM (SELECT {records} AS list FROM documents)"""
    return _from_objects(workspace, query, "JSON", "record")


def read_json_lines(workspace: Workspace, path: Path, format: str, place: str) -> Source:
    query = f"SELECT line, try_cast(text AS JSON) AS json FROM ({numbered_lines(workspace, path)})"
    return _from_objects(workspace, rf"{query} WHERE regexp_matches(text, '\S')", format, place)


def read_parquet(workspace: Workspace, path: Path) -> Source:
    query = f"read_parquet({literal(path)})"
    types = column_types(workspace, query)
    cells = [typed_cell(name, kind) for name, kind in types.items()]
    define_records(workspace, cells, "NULL::VARCHAR", query, "row_number() OVER ()")
    compound = frozenset(at for at, kind in enumerate(types.values()) if is_compound(kind))
    return Source("Parquet", list(types), place="row", exact=True, compound=compound)


def column_types(workspace: Workspace, query: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in workspace.run(f"DESCRIBE FROM {query}")}


def typed_cell(name: str, kind: str) -> str:
    """The text of a column of one of DuckDB's types. NULL and NaN are empty, and 7.0 is 7."""
    column = identifier(name)
    cell = f"to_json({column})::VARCHAR" if is_compound(kind) else f"{column}::VARCHAR"
    if kind in ("DOUBLE", "FLOAT"):
        is_whole = f"{column} = trunc({column}) AND abs({column}) < 1e16"
        cell = f"""CASE WHEN {is_whole} THEN {column}::BIGINT::VARCHAR
            WHEN NOT isnan({column}) THEN {cell} END"""
    elif kind.startswith("DECIMAL"):
        cell = whole(cell)
    return f"coalesce({cell}, '')"


def is_compound(kind: str) -> bool:
    return kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "BOOLEAN"))


def python_cell(value: object) -> str:
    """The text of one of Python's values, by the rules of `typed_cell`."""
    if isinstance(value, str):
        return value
    if isinstance(value, COMPOUND):
        return orjson.dumps(value, default=_plain).decode()
    return text_of(value)


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _from_objects(workspace: Workspace, query: str, format: str, place: str) -> Source:
    """Take each field's text as it stands. DuckDB's own typing would turn some ids into dates or numbers."""
    types: dict[str, set[str]] = defaultdict(set)
    shapes = (
        f"SELECT json_structure(json) FROM ({query}) WHERE json IS NOT NULL GROUP BY 1 ORDER BY min(line)"
    )
    for (shape,) in workspace.stream(shapes):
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
    define_records(
        workspace, cells, flaw, f"(SELECT *, json_extract(json, [{pointers}]) AS found FROM ({query}))"
    )
    compound = frozenset(at for at, kinds in enumerate(types.values()) if kinds & {"NESTED", "BOOLEAN"})
    return Source(format, list(types), place=place, exact=True, compound=compound)


def define_records(
    workspace: Workspace, cells: Sequence[str], flaw: str, query: str, line: str = "line"
) -> None:
    workspace.run(
        f"CREATE VIEW records(line, cells, flaw) AS SELECT {line}, [{', '.join(cells)}], {flaw} FROM {query}"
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
