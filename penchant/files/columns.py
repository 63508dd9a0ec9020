"""Which column holds what."""

import re
from collections.abc import Sequence

from penchant.errors import PenchantError
from penchant.files.options import ReadOptions, Source, Subject

_PERSON = "(user|customer|member|reviewer|rater|person|account|client|reader|visitor|profile|respondent)"
_THING = (
    "(item|movie|film|product|book|article|song|track|album|game|app|business|anime|recipe|joke|content"
    "|video|show|course|hotel|restaurant|place)"
)
_ITEM_ID = f"{_THING}(id|key|code|no|number)|item|iid|isbn(10|13)?|asin|sku"

# For each role, the usual names. A later pattern counts only where no column fits an earlier one.
_USER = (f"{_PERSON}(id|key|no|number)|user|uid", f"{_PERSON}(name)?|email|login")
_ITEM = (_ITEM_ID, f"{_THING}(name|title)?|title")
_TIME = (
    "(rated|seen|reviewed|viewed)(at|on)|(unix|rating)?timestamp(ms|utc)?|unixreviewtime",
    "(rating|review|event|order|purchase|unix)?(date|time|datetime)(rated|utc)?|ts|epoch|when"
    "|(created|updated|modified)(at|on|date|time)?",
)
NAMES: dict[Subject, dict[str, Sequence[str]]] = {
    "ratings": {
        "user": _USER,
        "item": _ITEM,
        "rating": (
            f"({_THING}|user|star|review|my|your)?(rating|score|star)s?(value)?|overall",
            "value|grade|vote|rate|points|preference",
        ),
        "time": _TIME,
    },
    "seen": {"user": _USER, "item": _ITEM, "time": _TIME, "dismissed": ("(is)?dismissed",)},
    "items": {
        "item": (f"{_ITEM_ID}|id", _THING),
        "title": (f"{_THING}?title", f"{_THING}?name"),
        "categories": (f"{_THING}?(category|categories|genres?)", "tags?"),
        "group": (f"{_THING}?group(id)?",),
        "hidden": ("(is)?hidden",),
        "attributes": ("attributes",),
        "time": ("addedat",),
    },
}
REQUIRED: dict[Subject, Sequence[str]] = {
    "ratings": ("user", "item", "rating"),
    "seen": ("user", "item"),
    "items": ("item",),
}
# What the columns of a file without a header hold, by their number.
_UNNAMED: dict[Subject, dict[int, Sequence[str]]] = {
    "ratings": {3: ("user", "item", "rating"), 4: ("user", "item", "rating", "time")},
    "seen": {2: ("user", "item"), 3: ("user", "item", "time")},
    "items": {1: ("item",), 3: ("item", "title", "categories")},
}


def named_roles(row: Sequence[str], reading: ReadOptions) -> set[str]:
    """The roles that the row would name, if it were the header."""
    plain = {_plain(cell) for cell in row}
    given = {role for role, name in reading.columns.items() if not name.isdigit() and _plain(name) in plain}
    return given | {role for role, patterns in NAMES[reading.kind].items() if _matches(row, patterns)}


def choose_columns(table: Source, reading: ReadOptions) -> dict[str, int]:
    """Give each role that the table fills its column's position, from 0."""
    roles = NAMES[reading.kind]
    if unknown := [role for role in reading.columns if role not in roles]:
        raise PenchantError(f"--{unknown[0]} does not apply to an import of {reading.kind}.")
    chosen = {role: find_column(table, name) for role, name in reading.columns.items() if name != "none"}
    taken = {*chosen.values(), *(find_column(table, name) for name in reading.ignore)}
    free = [position for position in range(len(table.names)) if position not in taken]
    for role in roles:
        if role in reading.columns:
            continue
        found = [position for position in _candidates(table, reading, role) if position in free]
        if len(found) > 1:
            raise PenchantError(
                f"The {role} could be {' or '.join(map(table.label, found))}. Choose with --{role} COLUMN. "
                f"The columns are {table.listing()}."
            )
        if found:
            chosen[role] = found[0]
            free.remove(found[0])
    _check(table, reading, chosen)
    return {role: chosen[role] for role in roles if role in chosen}


def describe(table: Source, columns: dict[str, int]) -> str:
    used = ", ".join(f"{role} from {table.label(position)}" for role, position in columns.items())
    unused = [at for at, name in enumerate(table.names) if name and at not in columns.values()]
    return f"{used}; not used: {table.listing(unused)}" if unused else used


def find_column(table: Source, name: str) -> int:
    for spelling in (str, _plain):
        found = [position for position, one in enumerate(table.names) if spelling(one) == spelling(name)]
        if len(found) == 1:
            return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(table.names):
        return int(name) - 1
    raise PenchantError(
        f"No single column is named {name!r}. Give a name or a position from 1 among {table.listing()}."
    )


def user_column(table: Source, reading: ReadOptions, free: Sequence[int]) -> int:
    """A matrix's users are in the column that is given, that is named so, or that comes first."""
    if "user" in reading.columns:
        return find_column(table, reading.columns["user"])
    column = next((position for position in _matches(table.names, _USER) if position in free), free[0])
    if _matches([table.names[column]], _ITEM):
        raise PenchantError(
            f"--wide takes each row for a user, and {table.label(column)} seems to hold items. "
            f"Transpose the matrix, or add --user {column + 1} if they are users."
        )
    return column


def _candidates(table: Source, reading: ReadOptions, role: str) -> list[int]:
    if table.has_header:
        ignored = {find_column(table, name) for name in reading.ignore}
        names = ["" if position in ignored else name for position, name in enumerate(table.names)]
        return _matches(names, NAMES[reading.kind][role])
    usual = _UNNAMED[reading.kind].get(len(table.names), ("item", "title") if reading.kind == "items" else ())
    return [usual.index(role)] if role in usual else []


def _check(table: Source, reading: ReadOptions, chosen: dict[str, int]) -> None:
    if missing := [role for role in REQUIRED[reading.kind] if role not in chosen]:
        advice = f"Name each, by its header or its position: {' '.join(f'--{m} COLUMN' for m in missing)}."
        if table.has_header and not table.exact and not chosen:
            advice += " If the first row is data, add --no-header."
        if reading.kind == "ratings" and "item" in missing and len(table.names) > 3:
            advice += " If each row is a user and each column an item, use --wide."
        if reading.kind == "ratings" and "rating" in missing and len(table.names) <= 3:
            advice += " For a catalogue use --items, and for events without ratings --seen."
        found = f"The columns are {table.listing()}"
        if not table.has_header:
            found = f"There is no header, and there are {len(table.names)} columns"
        raise PenchantError(f"No column was found for the {' or the '.join(missing)}. {found}.\n{advice}")
    if len(set(chosen.values())) < len(chosen):
        raise PenchantError("One column is named for two purposes. Give each option a column of its own.")
    for role in ("user", "item", "title", "group"):
        if chosen.get(role) in table.compound:
            raise PenchantError(
                f"The {role} must be text or a number, and {table.label(chosen[role])} holds lists, "
                f"objects or truth values. Correct it, or choose another with --{role} COLUMN."
            )


def _matches(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    plain = [_plain(name) for name in names]
    for pattern in patterns:
        if found := [position for position, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return found
    return []


def _plain(name: str) -> str:
    """Drop case, punctuation and a remark in brackets: "Rating (1-5)" is "rating"."""
    return re.sub(r"(?<=.)[(\[].*|[\W_]", "", name.casefold())
