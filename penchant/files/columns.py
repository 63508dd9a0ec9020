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
UNNAMED: dict[Subject, dict[int, Sequence[str]]] = {
    "ratings": {3: ("user", "item", "rating"), 4: ("user", "item", "rating", "time")},
    "seen": {2: ("user", "item"), 3: ("user", "item", "time")},
    "items": {1: ("item",), 3: ("item", "title", "categories")},
}


def named_roles(row: Sequence[str], options: ReadOptions) -> set[str]:
    """The roles that the row would name, if it were the header."""
    plain = {_plain(cell) for cell in row}
    given = {role for role, name in options.columns.items() if not name.isdigit() and _plain(name) in plain}
    return given | {role for role, patterns in NAMES[options.subject].items() if _matches(row, patterns)}


def choose_columns(source: Source, options: ReadOptions) -> dict[str, int]:
    """Give each role that the table fills its column's position, from 0."""
    roles = NAMES[options.subject]
    if unknown := [role for role in options.columns if role not in roles]:
        raise PenchantError(f"--{unknown[0]} does not apply to an import of {options.subject}.")
    chosen = {role: find_column(source, name) for role, name in options.columns.items() if name != "none"}
    taken = {*chosen.values(), *(find_column(source, name) for name in options.ignore)}
    free = [position for position in range(len(source.names)) if position not in taken]
    for role in roles:
        if role in options.columns:
            continue
        found = [position for position in _candidates(source, options, role) if position in free]
        if len(found) > 1:
            raise PenchantError(
                f"The {role} could be {' or '.join(map(source.label, found))}. "
                f"Choose with {options.wording.column.format(role=role)}. The columns are {source.listing()}."
            )
        if found:
            chosen[role] = found[0]
            free.remove(found[0])
    _check(source, options, chosen)
    return {role: chosen[role] for role in roles if role in chosen}


def describe(source: Source, columns: dict[str, int]) -> str:
    used = ", ".join(f"{role} from {source.label(position)}" for role, position in columns.items())
    unused = [at for at, name in enumerate(source.names) if name and at not in columns.values()]
    return f"{used}; not used: {source.listing(unused)}" if unused else used


def find_column(source: Source, name: str) -> int:
    for spelling in (str, _plain):
        found = [position for position, one in enumerate(source.names) if spelling(one) == spelling(name)]
        if len(found) == 1:
            return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(source.names):
        return int(name) - 1
    raise PenchantError(
        f"No single column is named {name!r}. Give a name or a position from 1 among {source.listing()}."
    )


def user_column(source: Source, options: ReadOptions, free: Sequence[int]) -> int:
    """A matrix's users are in the column that is given, that is named so, or that comes first."""
    if "user" in options.columns:
        return find_column(source, options.columns["user"])
    column = next((position for position in _matches(source.names, _USER) if position in free), free[0])
    if _matches([source.names[column]], _ITEM):
        raise PenchantError(
            f"--wide takes each row for a user, and {source.label(column)} seems to hold items. "
            f"Transpose the matrix, or add --user {column + 1} if they are users."
        )
    return column


def _candidates(source: Source, options: ReadOptions, role: str) -> list[int]:
    if source.has_header:
        ignored = {find_column(source, name) for name in options.ignore}
        names = ["" if position in ignored else name for position, name in enumerate(source.names)]
        return _matches(names, NAMES[options.subject][role])
    usual = UNNAMED[options.subject].get(
        len(source.names), ("item", "title") if options.subject == "items" else ()
    )
    return [usual.index(role)] if role in usual else []


def _check(source: Source, options: ReadOptions, chosen: dict[str, int]) -> None:
    wording = options.wording
    if missing := [role for role in REQUIRED[options.subject] if role not in chosen]:
        named = " ".join(dict.fromkeys(wording.column.format(role=role) for role in missing))
        advice = f"{wording.naming}: {named}."
        if source.has_header and not source.exact and not chosen:
            advice += " If the first row is data, add --no-header."
        if options.subject == "ratings" and "item" in missing and len(source.names) > 3:
            advice += f" If each row is a user and each column an item, {wording.if_matrix}."
        if options.subject == "ratings" and "rating" in missing and len(source.names) <= 3:
            advice += f" {wording.if_unrated}"
        found = f"The columns are {source.listing()}"
        if not source.has_header:
            found = f"There is no header, and there are {len(source.names)} columns"
        raise PenchantError(f"No column was found for the {' or the '.join(missing)}. {found}.\n{advice}")
    if len(set(chosen.values())) < len(chosen):
        raise PenchantError("One column is named for two purposes. Give each option a column of its own.")
    for role in ("user", "item", "title", "group"):
        if chosen.get(role) in source.compound:
            raise PenchantError(
                f"The {role} must be text or a number, and {source.label(chosen[role])} holds lists, "
                f"objects or truth values. "
                f"Correct it, or choose another with {wording.column.format(role=role)}."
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
