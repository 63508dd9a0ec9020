"""A matrix with a row for each user and a column for each item."""

import re
from collections import Counter

from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.columns import find_column, user_column
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import Workspace, literal


def unfold(workspace: Workspace, source: Source, options: ReadOptions) -> tuple[str, str]:
    """Return a query with a row for each filled cell, and a description of how the matrix was read."""
    if options.subject != "ratings" or options.columns.keys() - {"user"}:
        raise PenchantError("--wide reads ratings, and of the columns' options it takes --user and --ignore.")
    ignored = {find_column(source, name) for name in options.ignore}
    free = [position for position in range(len(source.names)) if position not in ignored]
    if len(free) < 2:
        raise PenchantError(f"A matrix needs several columns, and this has {source.listing()}.")
    if options.row_numbers:
        user, users = "(row_number() OVER ())::VARCHAR", "the rows' numbers"
    else:
        column = user_column(source, options, free)
        free = [position for position in free if position != column]
        user, users = f"cells[{column + 1}]", source.label(column)
        _refuse_repeats(workspace, cells.text(user, source.exact), users, column)
        cells.refuse_totals(workspace, user)
    items = [source.names[at] if source.has_header else str(n) for n, at in enumerate(free, 1)]
    item, count = Counter(items).most_common(1)[0]
    if count > 1:
        raise PenchantError(f"{count} columns are named {item!r}. Rename them, or --ignore their positions.")
    if sums := [item for item in items if re.fullmatch(cells.SUMMARY, item)]:
        raise PenchantError(f"The column {sums[0]!r} is no item. Add --ignore {sums[0]!r}.")
    query = f"""
        SELECT line, user, item, value, NULL::VARCHAR AS time, flaw FROM (
            SELECT line, user, flaw, unnest([{", ".join(map(literal, items))}]) AS item,
                unnest(list_select(cells, {[position + 1 for position in free]})) AS value
            FROM (SELECT *, {user} AS user
                FROM records WHERE flaw IS NOT NULL OR {cells.is_filled("cells")}))
        WHERE flaw IS NOT NULL OR (value <> '' AND NOT {cells.is_nothing("value")})"""
    named = "named by the header" if source.has_header else "numbered from 1"
    return query, f"users from {users}, and {len(items):,} items {named}"


def _refuse_repeats(workspace: Workspace, user: str, label: str, column: int) -> None:
    repeated = workspace.one(
        f"SELECT {user} AS id, count(*) FROM records GROUP BY 1 HAVING id <> '' AND count(*) > 1"
        " ORDER BY 2 DESC, 1 LIMIT 1"
    )
    if repeated:
        raise PenchantError(
            f"{repeated[0][:40]!r} is in {label} on {repeated[1]:,} rows, so that column is not user ids. "
            f"Use --row-numbers to number the users, with --ignore {column + 1} unless it holds ratings."
        )
