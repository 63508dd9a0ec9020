"""The catalogue: from a table's cells to checked edits, one for each item."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import orjson

from penchant import ids, items
from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.columns import choose_columns, describe, find_column
from penchant.files.options import ReadOptions, Source, Wording
from penchant.files.times import read_time, time_problem
from penchant.files.workspace import Workspace
from penchant.items import Edit, Fields, check_attribute

_TEXTS = ("title", "categories", "group", "attributes")
_NO_CATEGORIES = ("", "(no genres listed)")
_POSTGRES_ARRAY = re.compile(r"\{[^\r\n]{0,100000}\}")
# Digits with a leading zero, or too many for a double, are a code and stay text.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+|,\d\d?)?([eE][+-]\d\d?)?", re.ASCII)
# As text, these would never match a filter's numeric range.
_AMOUNT = re.compile(
    r"[$€£¥]\s?\d[\d.,\s]*|\d[\d.,\s]*[$€£¥]|\d{1,3}((,\d{3})+(\.\d+)?|([.\s]\d{3})+,\d+)|[０-９．]+"
)
# What is left of a number after a sum went wrong.
_NO_NUMBER = re.compile(rf"-?inf|{cells.SHEET_ERROR}")
_WORDS = dict.fromkeys(["", "n/a", "#n/a", "nan", "null"]) | {"true": True, "false": False}


def check_items(workspace: Workspace, source: Source, options: ReadOptions) -> str:
    """Fill the table `checked`, where a bad row has a `problem`, and say which columns were read."""
    columns = choose_columns(source, options)
    extra = {source.names[at]: at for at in (find_column(source, name) for name in options.attributes)}
    cell = dict.fromkeys([*_TEXTS, "hidden", "time"], "NULL::VARCHAR")
    cell |= {role: f"cells[{position + 1}]" for role, position in columns.items()}
    texts = [cell[role] for role in _TEXTS] + [f"cells[{position + 1}]" for position in extra.values()]
    workspace.run(f"""
        CREATE TABLE entries AS
        SELECT line, flaw, {cell["item"]} AS item, {cell["hidden"]} AS hidden, {cell["time"]} AS time,
            [{", ".join(cells.text(text, source.exact) for text in texts)}] AS texts
        FROM records WHERE flaw IS NOT NULL OR {cells.is_filled("cells")}""")
    if not source.exact:
        cells.refuse_totals(workspace, cell["item"])
    separator = options.category_separator or _usual_separator(workspace, options.wording)
    rows = f"""
        SELECT line, {cells.id_text(workspace, "entries", "item", source.exact)} AS id, texts,
            {cells.truth("hidden")} AS is_hidden, moment,
            coalesce(flaw, {cells.id_problem("item", "item", "id", source.exact)},
                {time_problem(options.wording)},
                CASE WHEN is_hidden IS NULL AND NOT {cells.is_nothing("hidden")}
                    THEN 'hidden is ' || {cells.shown("hidden")} || ', not true or false' END)
        FROM (SELECT *, {read_time(workspace, "entries", options)} AS moment FROM entries)"""

    def checked() -> Iterator[tuple[int, str, str, str | None]]:
        for line, id, texts, hidden, added_at, problem in workspace.stream(rows):
            fields: Fields = {}
            try:
                fields = _fields(texts, list(extra), separator)
            except ValueError as error:
                problem = problem or str(error)
            if hidden is not None:
                fields["hidden"] = hidden
            if added_at is not None:
                fields["added_at"] = added_at
            yield line, id, orjson.dumps(fields).decode(), problem

    types = {"line": "BIGINT", "id": "VARCHAR", "fields": "VARCHAR", "problem": "VARCHAR"}
    workspace.run(f"CREATE TABLE checked AS {workspace.spool(checked(), types)}")
    return describe(source, columns | {f"the attribute {name!r}": at for name, at in extra.items()})


def keep_last(workspace: Workspace) -> tuple[Iterator[Edit], int]:
    """Return each item's last row as an edit, and how many repeats gave way."""
    good = "checked WHERE problem IS NULL"
    (repeats,) = workspace.one(f"SELECT count(*) - count(DISTINCT id) FROM {good}")
    last = f"SELECT id, arg_max(fields, line) FROM {good} GROUP BY id ORDER BY min(line)"
    rows = workspace.stream(last if repeats else f"SELECT id, fields FROM {good} ORDER BY line")
    return (Edit(id, orjson.loads(fields)) for id, fields in rows), repeats


def _usual_separator(workspace: Workspace, wording: Wording) -> str:
    has_bars, doubtful = workspace.one("""
        SELECT bool_or(contains(text, '|')), min(text) FILTER (regexp_matches(text, '[,;]'))
        FROM (SELECT texts[2] AS text FROM entries) WHERE left(text, 1) NOT IN ('[', '{')""")
    if doubtful and not has_bars:
        raise PenchantError(
            f"{doubtful[:80]!r} could be one category or several. Give {wording.separator}',' or ';' to "
            "split it, or '|' to keep it whole."
        )
    return "|"


def _fields(texts: Sequence[str | None], extra: Sequence[str], separator: str) -> Fields:
    """An empty cell clears its field. None stands for a field that the source lacks."""
    title, categories, group, attributes, *values = texts
    fields: Fields = {}
    if title is not None:
        if len(title) > items.MAX_TITLE_LENGTH or "\0" in title:
            raise ValueError(f"the title has a NUL or more than {items.MAX_TITLE_LENGTH:,} characters")
        fields["title"] = title or None
    if categories is not None:
        fields["categories"] = _categories(categories, separator)
    if group is not None:
        fields["group"] = _name("the group", group) if group else None
    given = _json("the attributes", attributes) if attributes else {}
    if not isinstance(given, dict):
        raise ValueError("the attributes are not a JSON object")
    given |= {name: _attribute(text) for name, text in zip(extra, values, strict=True) if text is not None}
    if len(given) > items.MAX_ATTRIBUTES:
        raise ValueError(f"it has more than {items.MAX_ATTRIBUTES} attributes")
    fields["attributes"] = {_name("an attribute's name", n): check_attribute(v) for n, v in given.items()}
    return fields


@lru_cache(1024)
def _categories(text: str, separator: str) -> list[str]:
    if text.startswith("["):
        names = _json("the categories", text)
    elif _POSTGRES_ARRAY.fullmatch(text):
        names = next(csv.reader([text[1:-1]], escapechar="\\"))
    else:
        names = [name for name in map(str.strip, text.split(separator)) if name not in _NO_CATEGORIES]
    if len(names) > items.MAX_CATEGORIES:
        raise ValueError(f"it has more than {items.MAX_CATEGORIES} categories")
    return list(dict.fromkeys(_name("a category", name) for name in names))


@lru_cache(1024)
def _attribute(text: str) -> object:
    if _PLAIN_NUMBER.fullmatch(text):
        return orjson.loads(text.replace(",", "."))
    if _AMOUNT.fullmatch(text):
        raise ValueError(f"the amount {text[:40]!r} must be a plain number, such as 1250.75")
    if _NO_NUMBER.fullmatch(text):
        raise ValueError(f"an attribute is {text}, which is the result of a failed calculation")
    if text.startswith('["'):
        return _json("an attribute's values", text)
    return _WORDS.get(text.lower(), text)


def _json(what: str, text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        raise ValueError(f"{what} {text[:40]!r} are not valid JSON") from None


def _name(what: str, value: object) -> str:
    try:
        return ids.check_id(value)
    except ValueError as error:
        raise ValueError(f"{what} is not usable: {error}") from None
