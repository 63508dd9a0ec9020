"""Times as people's files have them, turned into epoch milliseconds."""

import duckdb

from penchant import times
from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.options import ReadOptions, Wording
from penchant.files.workspace import Workspace, literal

_DAY_AND_MONTH = r"^\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"
_YEAR_AT_EITHER_END = r"^\s*(1[3-9]|[2-9]\d)-\d\d-\d\d\b"
_SHORT_WITH_SLASHES = r"^\s*\d\d/\d\d/\d\d\b"
_DATES_IN_WORDS = [
    date.replace("%b", month)
    for month in ("%b", "%B")
    for date in ("%d %b %y", "%d %b %Y", "%b %d %Y", "%d-%b-%y", "%d-%b-%Y", "%a %d %b %Y", "%A %b %d %Y")
]
# Each clock, and how a text that has it ends. Trying a format that fails costs as much as one that fits.
_CLOCKS = {
    " %I:%M:%S %p": r":\d+:\d+ [AaPp][Mm]",
    " %I:%M %p": " [AaPp][Mm]",
    " %H:%M:%S.%f": r":\d+\.\d+",
    " %H:%M:%S": r":\d+:\d+",
    " %H:%M": r":\d+",
    "": "",
}


def read_time(workspace: Workspace, table: str, options: ReadOptions) -> str:
    """An expression for the moment in the column `time` of `table`, or NULL if there is none."""
    try:
        workspace.run(f"SET GLOBAL TimeZone = {literal(options.timezone)}")
    except duckdb.Error:
        given = options.wording.timezone.format(name=options.timezone)
        raise PenchantError(f"{given} is not a name such as Europe/Paris.") from None
    order = "%d/%m" if _is_day_first(workspace, table, options) else "%m/%d"
    dates = [f"{order}/%y", f"{order}/%Y", "%Y/%m/%d", *_DATES_IN_WORDS]
    formats = {end: ", ".join(literal(date + clock) for date in dates) for clock, end in _CLOCKS.items()}
    by_clock = " ".join(
        f"WHEN regexp_matches(text, '{end} ?$') THEN try_strptime(text, [{listed}])"
        for end, listed in formats.items()
    )
    spells_date = " OR ".join(_within(*span) for span in times.DIGIT_DATES)
    by_unit = " ".join(
        f"WHEN {_within(low, high)} THEN round(n * 1000 / {units})::BIGINT"
        for low, high, units in times.EPOCH_UNITS
    )
    workspace.run(rf"""
        CREATE MACRO local_ms(moment) AS epoch_ms(moment::TIMESTAMPTZ);
        CREATE MACRO from_number(n) AS coalesce(
            CASE WHEN ({spells_date}) AND n = floor(n)
                THEN local_ms(try_strptime(rpad(n::BIGINT::VARCHAR, 14, '0'), '{times.DIGIT_FORMAT}')) END,
            CASE {by_unit} WHEN {_within(*times.SERIAL_DAYS)}
                THEN local_ms(epoch_ms(round((n - {times.EPOCH_SERIAL}) * 86400)::BIGINT * 1000)) END);
        CREATE MACRO from_iso(text) AS CASE WHEN regexp_matches(text, '^\d{{4}}[-/]')
            THEN (epoch_us(try_cast(text AS TIMESTAMPTZ)) + 500) // 1000 END;
        CREATE MACRO from_spaced(text) AS local_ms(CASE {by_clock} END);
        CREATE MACRO from_words(text) AS coalesce(
            from_iso(regexp_replace(upper(text), ' ([+-]\d\d:?\d\d)$', '\1')),
            from_spaced(regexp_replace(
                regexp_replace(text, '^(\d+)[-.](\d+)[-.]', '\1/\2/'), '[,\s\p{{Z}}]+', ' ', 'g')));
    """)
    # Each step sees only the rows that the quicker ones before it left.
    return f"""coalesce(
        CASE WHEN NOT contains(time, '_') THEN from_number(try_cast(time AS DOUBLE)) END,
        from_iso(time),
        CASE WHEN NOT {cells.is_nothing("time")}
            THEN coalesce(from_number({cells.number("time")}), from_words({cells.trimmed("time")})) END)"""


def time_problem(wording: Wording) -> str:
    """Why the columns `time` and `moment` do not make a usable time, if so."""
    no_date = literal(f" is not a date ({wording.no_column.format(role='time')} ignores the column)")
    return f"""CASE
        WHEN moment > {times.latest_allowed_time()}
            THEN 'the time ' || {cells.shown("time")} || ' is in the future'
        WHEN moment < 0 THEN 'the time ' || {cells.shown("time")} || ' is before 1970'
        WHEN moment IS NULL AND time IS NOT NULL THEN CASE WHEN NOT {cells.is_nothing("time")}
            THEN 'the time ' || {cells.shown("time")} || {no_date} END
    END"""


def _within(low: float, high: float) -> str:
    return f"n >= {low:.0f} AND n < {high:.0f}"


def _is_day_first(workspace: Workspace, table: str, options: ReadOptions) -> bool:
    if options.day_first is not None:
        return options.day_first
    first, second = (f"regexp_extract(time, {literal(_DAY_AND_MONTH)}, {n})::INTEGER" for n in (1, 2))
    day_first, month_first, either, short, all_short = workspace.one(f"""
        SELECT min(time) FILTER ({first} > 12), min(time) FILTER ({second} > 12),
            min(time) FILTER ({first} <> {second}),
            min(time) FILTER (regexp_matches(time, {literal(_YEAR_AT_EITHER_END)})),
            bool_and(regexp_matches(time, {literal(_SHORT_WITH_SLASHES)}) AND {first} <= year(today()) % 100)
        FROM {table} WHERE regexp_matches(time, {literal(_DAY_AND_MONTH)})""")
    # With slashes the year is mostly last, but only a day that is no year yet shows that.
    if short := short or (all_short and day_first):
        raise PenchantError(
            f"In the date {short!r}, the year could be first or last. "
            f"If it is last, add {options.wording.day_first}. If not, write it with four digits."
        )
    advice = f"Say which comes first with {options.wording.day_first} or {options.wording.month_first}."
    if day_first and month_first:
        raise PenchantError(f"The day is first in {day_first!r} and second in {month_first!r}. {advice}")
    if either and not day_first and not month_first:
        raise PenchantError(f"In the date {either!r}, day and month could be either number. {advice}")
    return bool(day_first)
