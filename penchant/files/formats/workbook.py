"""Spreadsheet workbooks."""

from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from penchant.errors import PenchantError
from penchant.files.columns import REQUIRED, named_roles
from penchant.files.formats.delimited import spooled_rows
from penchant.files.formats.layout import HEAD_ROWS, Row, find_layout, lay_out
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import Workspace


def read_workbook(workspace: Workspace, path: Path, options: ReadOptions) -> Source:
    try:
        with path.open("rb") as file:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options)
    except CalamineError as error:
        raise PenchantError(f"The workbook cannot be read: {error}. Save it again as xlsx or CSV.") from None
    rows = _rows(sheet)
    query = spooled_rows(workspace, ((line, cells, None) for line, cells in rows))
    layout = find_layout(rows[:HEAD_ROWS], options)
    return lay_out(workspace, query, layout, options, f"the sheet {sheet.name!r}", "row")


def _choose_sheet(book: CalamineWorkbook, options: ReadOptions) -> CalamineSheet:
    """Take the sheet that is asked for, or else the only one that has the columns, or anything at all."""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    asked = [name for name in book.sheet_names if name == options.sheet]
    opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in asked or names)
    sheets = [sheet for sheet in opened if sheet.height]
    needed = {"user"} if options.wide else set(REQUIRED[options.subject])
    fitting = [
        sheet
        for sheet in sheets
        if any(needed <= named_roles(row, options) for _, row in _rows(sheet, HEAD_ROWS))
    ]
    if not sheets:
        raise PenchantError("The workbook has no rows.")
    if (options.sheet and not asked) or len(fitting or sheets) > 1:
        raise PenchantError(
            f"Choose a sheet with --sheet: {', '.join(repr(sheet.name) for sheet in sheets)}."
        )
    return (fitting or sheets)[0]


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[Row]:
    top, _ = sheet.start or (0, 0)
    grid: list[list[Any]] = sheet.to_python(nrows=most, preserve_errors=True)
    return [(line, [_text(cell) for cell in row]) for line, row in enumerate(grid, top + 1)]


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer():
        # A sheet keeps 15 digits. A longer id has lost its last ones, and in this form it is refused.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14E}"
    return str(cell)
