"""What the user says about a source, and what a reader makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Subject: TypeAlias = Literal["ratings", "seen", "items"]
_LISTED = 16


@dataclass(frozen=True, slots=True)
class Wording:
    """How messages name their remedies. The defaults are the command's, and the library has its own."""

    column: str = "--{role} COLUMN"
    no_column: str = "--{role} none"
    naming: str = "Name each, by its header or its position"
    any_scale: str = "--scale LOW..HIGH"
    scale: str = "--scale {low:g}..{high:g}"
    unrated: str = "--unrated {value}"
    timezone: str = "--timezone {name}"
    day_first: str = "--day-first"
    month_first: str = "--month-first"
    separator: str = "--category-separator "
    if_matrix: str = "use --wide"
    if_unrated: str = "For a catalogue use --items, and for events without ratings --seen."
    if_bad_rows: str = "Correct the source, or add --skip-bad to import the rest."
    if_wrong_scale: str = "give --scale for a first import, or change it with `penchant scale`"
    nothing_done: str = ", so nothing was imported"


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How to read a source. Whatever is None is found from the source itself."""

    subject: Subject = "ratings"
    encoding: str = "utf-8"
    delimiter: str | None = None
    sheet: str | None = None
    header: bool | None = None
    # For a role such as "user": a column's name, its position from 1, or "none".
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    unrated: Sequence[str] = ()
    wide: bool = False
    row_numbers: bool = False
    day_first: bool | None = None
    timezone: str = "UTC"
    attributes: Sequence[str] = ()
    category_separator: str | None = None
    wording: Wording = Wording()


@dataclass(frozen=True, slots=True)
class Source:
    """Describes the workspace's view `records`, with the columns `line`, `cells` and `flaw`.

    `cells` is a list of text. `flaw` says why a row could not be split into cells, if so.
    """

    format: str
    # Without a header, the positions from 1.
    names: Sequence[str]
    has_header: bool = True
    # What `line` counts.
    place: str = "line"
    # Whether a program wrote the values with their types. If not, cells may be padded or guarded.
    exact: bool = False
    # The positions, from 0, of columns that hold lists, objects or truth values.
    compound: frozenset[int] = frozenset()

    def label(self, position: int) -> str:
        name = self.names[position]
        return repr(name) if self.has_header and name else f"column {position + 1}"

    def listing(self, positions: Sequence[int] = ()) -> str:
        positions = positions or range(len(self.names))
        more = f" and {len(positions) - _LISTED:,} more" if len(positions) > _LISTED else ""
        return ", ".join(map(self.label, positions[:_LISTED])) + more
