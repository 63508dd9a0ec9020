"""Where the table starts in a text file or a sheet, and whether its first row is a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.columns import named_roles
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import Workspace

# A line's number and its cells.
Row: TypeAlias = tuple[int, list[str]]
HEAD_ROWS = 60
_NUMBER = re.compile(r"[+-]?[\d.,]*\d(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    # From the header, or else the first row of data, to the end of the sample.
    rows: Sequence[Row]
    has_names: bool

    @property
    def width(self) -> int:
        return Counter(len(row) for _, row in self.rows).most_common(1)[0][0]


def find_layout(head: Sequence[Row], options: ReadOptions) -> Layout:
    """Pass over titles and notes, but never over a row that looks like data."""
    rows = [(line, [cell.strip() for cell in row]) for line, row in head if "".join(row).strip()]
    if not rows:
        raise PenchantError("The file has no rows.")
    usual = Counter(_filled(row) for _, row in reversed(rows)).most_common(1)[0][0]
    if options.header is not False:
        for start, (_, row) in enumerate(rows):
            # Below the first row, one word such as "book" is no header: it may be an id in a list.
            if _has_names(row, 2 if start else usual, options):
                return Layout(rows[start:], has_names=True)
            if _filled(row) >= max(usual, 3) and any(map(_NUMBER.fullmatch, row)):
                break
    least = 1 if options.header is False else min(usual, 2)
    start = next(at for at, (_, row) in enumerate(rows) if _filled(row) >= least or _NUMBER.fullmatch(row[0]))
    return Layout(rows[start:], has_names=False)


def lay_out(
    workspace: Workspace, query: str, layout: Layout, options: ReadOptions, format: str, place: str
) -> Source:
    """Define `records` as the rows of `query` that lie below the header."""
    line, first = layout.rows[0]
    has_header = layout.has_names or _is_header(first, options) if options.header is None else options.header
    if has_header:
        names = first[: _extent(first)]
    else:
        extents = Counter(_extent(row) for _, row in layout.rows)
        usual = extents.most_common(1)[0][0]
        # A matrix's last columns may be empty throughout the sample, and a time may be missing.
        width = max(usual, layout.width if options.wide or max(extents) >= layout.width else 0)
        names = [str(position + 1) for position in range(width)]
    # A row may lack its last cells, but one that was not split at all is a note or a fragment.
    workspace.run(f"""
        CREATE VIEW records AS SELECT line, cells, coalesce(flaw, CASE WHEN len(cells) <> {len(names)} THEN
            CASE WHEN {cells.is_filled(f"cells[CASE len(cells) WHEN 1 THEN 1 ELSE {len(names) + 1} END:]")}
                THEN 'it should have {len(names)} cells, and has ' || len(cells) END END) AS flaw
        FROM ({query}) WHERE line >= {line + has_header}""")
    if line > 1:
        format += f", from {place} {line}"
    return Source(format, names, has_header, place)


def _has_names(row: Sequence[str], usual_width: int, options: ReadOptions) -> bool:
    roles, needed = named_roles(row, options), min(2, max(usual_width, _filled(row)))
    return "user" in roles and _filled(row) >= needed if options.wide else len(roles) >= needed


def _is_header(row: Sequence[str], options: ReadOptions) -> bool:
    if not options.wide:
        if any(map(_NUMBER.fullmatch, row)):
            return False
        # Ratings are numbers, but a row of seen events or items may be all words.
        is_by_position = any(map(str.isdigit, options.columns.values())) and not named_roles(row, options)
        if is_by_position and options.subject != "ratings":
            raise PenchantError("The first row could be names or data. Say which: --header or --no-header.")
        return True
    labels = [cell for cell in row[1:] if cell.lower() not in cells.NOTHING and cell not in options.unrated]
    if not all(map(_NUMBER.fullmatch, labels)) or not (row[0] or options.row_numbers):
        return True
    if len(set(labels)) == _extent(row) - 1 and all(map(str.isdigit, labels)):
        raise PenchantError("The first row could be item ids or ratings. Say which: --header or --no-header.")
    return False


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _extent(row: Sequence[str]) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell)
