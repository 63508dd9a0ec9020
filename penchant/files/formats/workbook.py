"""Spreadsheet workbooks."""

from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from penchant.errors import PenchantError
from penchant.files.formats.delimited import spooled_rows
from penchant.files.formats.layout import HEAD_ROWS, find_layout, lay_out
from penchant.files.reading import Reading, Table
from penchant.files.workspace import Workspace


def read_workbook(space: Workspace, path: Path, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheet = book.get_sheet_by_name(_choose_sheet(book, reading.sheet))
    except CalamineError as error:
        raise PenchantError(f"The workbook cannot be read: {error}. Save it again as xlsx or CSV.") from None
    left = sheet.start[1] if sheet.start else 0
    grid = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [(line, [_text(cell) for cell in row[left:]]) for line, row in enumerate(grid, 1)]
    layout = find_layout(list(islice((row for row in rows if any(row[1])), HEAD_ROWS)), reading)
    source = spooled_rows(space, ({"line": line, "cells": cells} for line, cells in rows))
    return lay_out(space, source, layout, reading, f"the sheet {sheet.name!r}", "row")


def _choose_sheet(book: CalamineWorkbook, name: str | None) -> str:
    if name in book.sheet_names:
        return name
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    filled = [one for one in visible if book.get_sheet_by_name(one).start is not None]
    if name is not None or len(filled) > 1:
        raise PenchantError(f"Choose a sheet with --sheet: {', '.join(map(repr, filled))}.")
    return (filled or book.sheet_names)[0]


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        # A sheet keeps 15 digits. A longer id has lost its last ones, and in this form it is refused.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    return str(cell)
