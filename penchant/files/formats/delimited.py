"""Delimited text.

DuckDB splits a file without quotes. One with quotes goes through Python's `csv`, since DuckDB
gives no line numbers, refuses mixed line ends, and drops the rows after a quote that is never closed.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from penchant.errors import PenchantError
from penchant.files.columns import named_roles
from penchant.files.formats.layout import HEAD_ROWS, Layout, find_layout, lay_out
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import LONGEST_LINE, Workspace, literal

Record: TypeAlias = tuple[int, list[str], str | None]
# Where several fit, the earlier wins: commas and bars also occur inside cells.
DELIMITERS = {"::": "'::'", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}


def read_delimited(workspace: Workspace, path: Path, options: ReadOptions) -> Source:
    with path.open(encoding="utf-8") as file:
        head = list(islice(((n, line) for n, line in enumerate(file, 1) if line.strip()), HEAD_ROWS))
    layouts = {
        delimiter: find_layout([(number, _split(line, delimiter)) for number, line in head], options)
        for delimiter in ([options.delimiter] if options.delimiter else DELIMITERS)
    }
    delimiter = max(layouts, key=lambda one: _fit(layouts[one], one, options))
    layout = layouts[delimiter]
    if layout.width == 1 and not options.delimiter:
        delimiter = "\t"
    if len(delimiter) == 1 and _has_quotes(path):
        source = _parse_quoted(workspace, path, delimiter, layout.rows[0][0])
    else:
        cells = f"string_split(text, {literal(delimiter)})"
        if delimiter == " ":
            cells = r"regexp_extract_all(text, '\S+')"
        source = (
            f"SELECT line, {cells} AS cells, NULL::VARCHAR AS flaw FROM ({numbered_lines(workspace, path)})"
        )
    format = f"text separated by {DELIMITERS.get(delimiter, repr(delimiter))}"
    return lay_out(workspace, source, layout, options, format if layout.width > 1 else "one column", "line")


def numbered_lines(workspace: Workspace, path: Path) -> str:
    """A query for the `line` and `text` of each line that is not empty."""
    uniform = workspace.folder / "lines"
    with path.open(encoding="utf-8") as source, uniform.open("w", encoding="utf-8", newline="") as copy:
        while chunk := source.read(1 << 20):
            # DuckDB cannot read past a NUL. Another control character gets an id refused as well.
            copy.write(chunk.replace("\0", "\1"))
    return f"""
        SELECT line, text FROM read_csv(
            {literal(uniform)}, columns = {{text: 'VARCHAR'}}, header = false, auto_detect = false,
            delim = '', quote = '', escape = '', new_line = '\\n',
            max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE}
        ) WITH ORDINALITY AS lines(text, line)
        WHERE text IS NOT NULL"""


def spooled_rows(workspace: Workspace, records: Iterable[Record]) -> str:
    """A query for rows that Python has split, with the columns `line`, `cells` and `flaw`."""
    return workspace.spool(records, {"line": "BIGINT", "cells": "VARCHAR[]", "flaw": "VARCHAR"})


def _split(line: str, delimiter: str) -> list[str]:
    if len(delimiter) > 1:
        return line.split(delimiter)
    try:
        return next(csv.reader([line.strip(" \n")], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise PenchantError(f"The file is not a table: {error}.") from None


def _fit(layout: Layout, delimiter: str, options: ReadOptions) -> tuple[int, int]:
    """How well a delimiter explains the sample: by the names that it finds, then by even rows."""
    first = layout.rows[0][1]
    even = sum(len(row) == layout.width for _, row in layout.rows) >= 0.6 * len(layout.rows)
    if delimiter == " " and (not even or re.search("[,;|\t]", "".join(first))):
        return 0, 0
    names = len(named_roles(first, options)) if layout.has_names and layout.width > 1 else 0
    return names, min(layout.width, 3) if even else 0


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in chunk for chunk in iter(lambda: file.read(1 << 20), b""))


def _parse_quoted(workspace: Workspace, path: Path, delimiter: str, start: int) -> str:
    """Use the first way of quoting that explains every line, or else the standard one."""
    broken: list[range] = []

    def records(padded: bool = False, **dialect: Any) -> Iterator[Record]:
        broken.clear()
        last = ""
        with path.open(encoding="utf-8", newline="") as file:
            lines = (last := text for text in islice(file, start - 1, None))
            if padded:
                padding = re.compile(rf'" +(?={re.escape(delimiter)}|\r|$)')
                lines = (padding.sub('"', text) for text in lines)
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, **dialect)
            line = start
            while True:
                try:
                    for cells in reader:
                        yield line, cells, None
                        line = start + reader.line_num
                    return
                except csv.Error as error:
                    broken.append(range(line, start + reader.line_num))
                    yield line, [last.rstrip()], f"a quote is misplaced: {error}"
                    line = start + reader.line_num

    dialects: list[dict[str, Any]] = [{}, {"escapechar": "\\"}, {"padded": True}]
    with path.open(encoding="utf-8") as file:
        if delimiter in "\t|" and '"' not in next(islice(file, start - 1, None)):
            dialects.append({"quoting": csv.QUOTE_NONE})
    for dialect in [*dialects, {}]:
        source = spooled_rows(workspace, records(**dialect))
        if not broken:
            break
    for lines in broken:
        if len(lines) > 1:
            raise PenchantError(f"A quote that opens on line {lines[0]} is not closed. Close or remove it.")
    return source
