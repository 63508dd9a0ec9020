"""Ratings and seen events: from a table's cells to checked rows, one for each pair."""

from collections.abc import Iterator

from penchant.files import cells
from penchant.files.columns import choose_columns, describe
from penchant.files.options import ReadOptions, Source
from penchant.files.scales import choose_scale
from penchant.files.times import read_time, time_problem
from penchant.files.wide import unfold
from penchant.files.workspace import Workspace, literal
from penchant.progress import ReportProgress
from penchant.scale import Scale
from penchant.store.bulk.batches import Batch, EventBatches
from penchant.times import UNDATED

_ROWS_A_BATCH = 250_000


def gather_entries(workspace: Workspace, source: Source, options: ReadOptions) -> str:
    """Fill the table `entries` with the cells that matter, and say which those are."""
    if options.wide:
        query, description = unfold(workspace, source, options)
    else:
        columns = choose_columns(source, options)
        cell = {role: f"cells[{position + 1}]" for role, position in columns.items()}
        value = cell.get("rating") or cell.get("dismissed") or "''"
        time = cell.get("time", "NULL::VARCHAR")
        query = f"SELECT line, {cell['user']}, {cell['item']}, {value}, {time}, flaw FROM records"
        if source.has_header and not source.exact:
            # Files that were joined end to end repeat their header.
            names = (f"{cell[role]} = {literal(source.names[at])}" for role, at in columns.items())
            query += f" WHERE ({' AND '.join(names)}) IS NOT true"
        description = describe(source, columns)
    workspace.run(f"""
        CREATE TABLE entries AS
        SELECT line, coalesce(user, '') AS user, coalesce(item, '') AS item,
            coalesce(value, '') AS value, time, flaw
        FROM ({query}) AS chosen(line, user, item, value, time, flaw)""")
    return description


def check_entries(
    workspace: Workspace, source: Source, options: ReadOptions, scale: Scale | None
) -> Scale | None:
    """Fill the table `checked`, where a bad row has a `problem`. Return the scale that ratings were held to.

    Each distinct text is examined once, which is far less work than once for each row.
    """
    _check_ids(workspace, source)
    if options.subject == "ratings":
        scale = _read_ratings(workspace, source, options, scale)
    else:
        _read_dismissals(workspace)
    moment = "NULL::BIGINT"
    if workspace.one("SELECT 1 FROM entries WHERE time IS NOT NULL LIMIT 1"):
        moment = read_time(workspace, "entries", options)
    workspace.run(f"""
        CREATE TABLE checked AS
        SELECT line, u.n AS user, i.n AS item, v.value, moment,
            coalesce(flaw, u.problem, i.problem, v.problem, {time_problem(options.wording)}) AS problem
        FROM (SELECT *, {moment} AS moment FROM entries) e
        JOIN user_cells u ON u.cell = e.user JOIN item_cells i ON i.cell = e.item
        JOIN value_cells v ON v.cell = e.value
        WHERE flaw IS NOT NULL OR NOT (v.is_unrated OR (u.id = '' AND i.id = '' AND v.is_empty));
        DROP TABLE entries""")
    return scale


def _check_ids(workspace: Workspace, source: Source) -> None:
    """Fill `user_cells` and `item_cells`: each distinct cell's id, `problem`, and first entry `n`."""
    for role in ("user", "item"):
        workspace.run(
            f"CREATE TABLE {role}_texts(cell, first) AS SELECT {role}, min(rowid) FROM entries GROUP BY 1"
        )
        id = cells.id_text(workspace, f"{role}_texts", "cell", source.exact)
        workspace.run(f"""
            CREATE TABLE {role}_cells AS
            SELECT cell, id, {cells.id_problem(role, "cell", "id", source.exact)} AS problem,
                min(first) OVER (PARTITION BY id) AS n
            FROM (SELECT *, {id} AS id FROM {role}_texts)""")


def count_unrated(workspace: Workspace) -> int:
    return int(workspace.one("SELECT coalesce(sum(count), 0) FROM value_cells WHERE is_unrated")[0])


def period(workspace: Workspace) -> str | None:
    first, last = (f"strftime(epoch_ms({end}(moment)), '%Y-%m-%d %H:%M')" for end in ("min", "max"))
    text: str | None = workspace.one(
        f"SELECT {first} || ' to ' || {last} || ' UTC' FROM checked WHERE problem IS NULL"
    )[0]
    return text


def keep_newest(
    workspace: Workspace, are_ratings: bool, now: int, report_progress: ReportProgress
) -> tuple[EventBatches, int]:
    """Return the rows that count, and how many repeats gave way. A time in the future counts as now."""
    # A dismissal and a plain seen event do not replace each other.
    rivals = ["user", "item"] if are_ratings else ["user", "item", "value"]
    has_next_rival = " AND ".join(f"{name} = lead({name}) OVER ()" for name in rivals)
    workspace.run("CREATE VIEW good AS FROM checked WHERE problem IS NULL")
    for role in ("user", "item"):
        workspace.run(f"""
            CREATE TABLE {role}s AS SELECT id, n, (row_number() OVER (ORDER BY n) - 1)::INTEGER AS position
            FROM (SELECT DISTINCT id, n FROM {role}_cells WHERE n IN (SELECT DISTINCT {role} FROM good))""")
    (count,) = workspace.one(f"""
        CREATE TABLE ordered AS
        SELECT u.position AS user, i.position AS item, value,
            least(coalesce(moment, {UNDATED}), {now}) AS moment
        FROM good JOIN users u ON u.n = good.user JOIN items i ON i.n = good.item
        ORDER BY 1, 2, {"" if are_ratings else "3,"} 4, line""")
    workspace.run(f"""
        CREATE TABLE repeats AS SELECT position FROM (
            SELECT rowid AS position, {has_next_rival} AS gives_way
            FROM ordered)
        WHERE gives_way""")
    (repeats,) = workspace.one("DELETE FROM ordered WHERE rowid IN (FROM repeats)")

    def batches() -> Iterator[Batch]:
        for start in range(0, count, _ROWS_A_BATCH):
            report_progress("Loading", start, count)
            query = f"FROM ordered WHERE rowid >= {start} AND rowid < {start + _ROWS_A_BATCH}"
            yield list(workspace.database.execute(query).fetchnumpy().values())
        report_progress("Saving", 0, 0)
        # The merge that follows needs the memory.
        workspace.run("DROP TABLE ordered; DROP TABLE checked")

    users, items = (
        [id for (id,) in workspace.run(f"SELECT id FROM {t} ORDER BY n")] for t in ("users", "items")
    )
    return EventBatches(users, items, count - repeats, batches()), repeats


def _read_ratings(
    workspace: Workspace, source: Source, options: ReadOptions, scale: Scale | None
) -> Scale | None:
    cell = cells.trimmed("cell")
    unrated = list(options.unrated)
    if source.exact and "nan" in map(str.lower, unrated):
        # Where values have types, NaN is an empty cell.
        unrated.append("")
    placeholders = [
        f"lower({cell}) = lower({text}) OR {cells.number('cell')} = {cells.number(text)}"
        for text in map(literal, unrated)
    ]
    workspace.run(f"""
        CREATE TABLE read_values AS
        SELECT cell, count, {cells.number("cell")} AS value, {cell} = '' AS is_empty,
            ({" OR ".join(placeholders) or "false"}) IS true AS is_unrated
        FROM (SELECT value AS cell, count(*) AS count FROM entries GROUP BY 1)""")
    counts = "SELECT value, sum(count) FROM read_values WHERE value IS NOT NULL AND NOT is_unrated GROUP BY 1"
    if scale is None and (found := workspace.run(counts)):
        scale = choose_scale(dict(found), options.wording)
    is_outside = (
        f"value NOT BETWEEN '{scale.low!r}'::DOUBLE AND '{scale.high!r}'::DOUBLE" if scale else "false"
    )
    workspace.run(f"""
        CREATE TABLE value_cells AS SELECT *, CASE
            WHEN is_empty THEN 'the rating is missing'
            WHEN value IS NULL THEN 'the rating ' || {cells.shown("cell")} || ' is not a number'
            WHEN {is_outside} THEN 'the rating ' || left({cell}, 40) || ' is outside the scale {scale}'
        END AS problem FROM read_values""")
    return scale


def _read_dismissals(workspace: Workspace) -> None:
    workspace.run(f"""
        CREATE TABLE value_cells AS
        SELECT cell, 0 AS count, {cells.trimmed("cell")} = '' AS is_empty, false AS is_unrated,
            (CASE WHEN is_empty THEN false ELSE {cells.truth("cell")} END)::DOUBLE AS value,
            CASE WHEN value IS NULL THEN 'dismissed is ' || {cells.shown("cell")} || ', not true or false'
            END AS problem
        FROM (SELECT DISTINCT value AS cell FROM entries)""")
