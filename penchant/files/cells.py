"""DuckDB expressions that turn a cell's text into a value, and text into a cell that is safe to open."""

from penchant.errors import PenchantError
from penchant.files.workspace import Workspace, literal
from penchant.ids import CONTROL_CHARACTERS, MAX_ID_LENGTH

SHEET_ERROR = r"#NAME\?|#(?:REF|VALUE|DIV/0|NUM|NULL)!"
# What databases and spreadsheets write in place of an id that they have lost.
_LOST = rf"NULL|NaN|\\N|#N/A|{SHEET_ERROR}|\d(?:\.\d+)?E\+\d+"
# An integer that has passed through a column of fractions.
_WIDENED = r"\d+\.0"
_QUOTED = "'(?:[^']|'')+'"
SUMMARY = r"(?i:(?:grand )?totals?|sum|average|mean):?"
_SPACE = r"[\s\p{Z}\x{feff}]"
# An apostrophe goes before text that a spreadsheet would run, or that reading would change or refuse, and
# after text that ends in a space. Text that looks guarded is guarded again, so reading undoes it exactly.
_RISKY_START = rf"'*(?:{_SPACE}|[=+@\-＝＋＠－]|(?:{_LOST}|{_WIDENED}|{SUMMARY}|'(?s:.*)(?:'|{_SPACE}))$)"
_RISKY_END = rf"{_SPACE}'*"
NOTHING = ("", "na", "n/a", "nan", "nat", "null", "none", r"\n", "-")


def guarded(text: str) -> str:
    start, end = (
        f"CASE WHEN regexp_matches({text}, {literal(pattern)}) THEN '''' ELSE '' END"
        for pattern in (f"^{_RISKY_START}", f"{_RISKY_END}$")
    )
    return f"({start} || {text} || {end})"


def trimmed(cell: str) -> str:
    return _replace(cell, f"^{_SPACE}+|{_SPACE}+$", "")


def text(cell: str, exact: bool) -> str:
    if exact:
        return cell
    start = _replace(trimmed(cell), f"^'({_RISKY_START})", r"\1")
    unguarded = _replace(start, f"({_RISKY_END})'$", r"\1")
    return rf"CASE WHEN regexp_full_match({cell}, '\w*') THEN {cell} ELSE {unguarded} END"


def is_nothing(cell: str) -> str:
    return f"coalesce(lower({trimmed(cell)}) IN ({', '.join(map(literal, NOTHING))}), true)"


def number(cell: str) -> str:
    """A finite number, or NULL. A comma is a decimal comma, since no rating has thousands."""
    plain = f"translate({trimmed(cell)}, ',−', '.-')"
    pattern = literal(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?\d?)?")
    value = f"try_cast({plain} AS DOUBLE)"
    return f"CASE WHEN regexp_full_match({plain}, {pattern}) AND isfinite({value}) THEN {value} END"


def shown(cell: str) -> str:
    """The start of a cell, quoted, with nothing in it that a terminal would act on."""
    return _replace(f"to_json(left({cell}, 40))::VARCHAR", r"\p{Cc}", "?")


def id_text(workspace: Workspace, table: str, cell: str, exact: bool) -> str:
    """A column's ids. If all are like 7.0, they are integers that pandas or a spreadsheet has widened.
    If all are like 'ann', they are quoted as in SQL, unless all could be an export's guarded ones.
    """

    def are_all(is_like: str) -> bool:
        return not (
            exact or workspace.one(f"SELECT 1 FROM {table} WHERE {bare} <> '' AND NOT ({is_like}) LIMIT 1")
        )

    bare = trimmed(cell)
    if are_all(f"regexp_full_match({bare}, '{_WIDENED}')"):
        return whole(bare)
    is_quoted = f"regexp_full_match({bare}, {literal(f'{_QUOTED}|{_LOST}')})"
    if are_all(is_quoted) and not are_all(f"{text(cell, exact)} <> {bare}"):
        unquoted = f"replace({bare}[2:-2], chr(39) || chr(39), chr(39))"
        return f"CASE WHEN starts_with({bare}, chr(39)) THEN {unquoted} ELSE {bare} END"
    return text(cell, exact)


def whole(cell: str) -> str:
    return _replace(cell, r"^(-?\d+)\.0+$", r"\1")


def is_filled(row: str) -> str:
    return f"{trimmed(f'array_to_string({row}, chr(32))')} <> ''"


def refuse_totals(workspace: Workspace, cell: str) -> None:
    """In a matrix or a catalogue, a row of sums at the end would pass for a user or an item."""
    last = f"SELECT arg_max({trimmed(cell)}, line) AS id FROM records WHERE {cell} <> ''"
    if found := workspace.one(f"FROM ({last}) WHERE regexp_full_match(id, '{SUMMARY}')"):
        raise PenchantError(f"The last row is {found[0]!r}. Remove it, or put ' before it if it is an id.")


def id_problem(role: str, cell: str, value: str, exact: bool) -> str:
    lost = "false" if exact else f"regexp_full_match({cell}, '{_SPACE}*({_LOST}){_SPACE}*')"
    return f"""CASE
        WHEN coalesce({value}, '') = '' THEN 'the {role} is missing'
        WHEN length({value}) > {MAX_ID_LENGTH} THEN 'the {role} is longer than {MAX_ID_LENGTH} characters'
        WHEN regexp_matches({value}, '[{CONTROL_CHARACTERS}]')
            THEN 'the {role} ' || {shown(cell)} || ' has a control character'
        WHEN {lost} THEN 'the {role} ' || {shown(cell)} || ' is what a spreadsheet or database'
            || ' writes for an id that it has lost or rounded'
    END"""


def truth(cell: str) -> str:
    word = f"lower({trimmed(cell)})"
    return f"""CASE WHEN {word} IN ('true', 't', 'yes', 'y', '1', '1.0') THEN true
        WHEN {word} IN ('false', 'f', 'no', 'n', '0', '0.0') THEN false END"""


def _replace(text: str, pattern: str, replacement: str) -> str:
    return f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
