"""Bad rows: an error that shows the first few, or a file that holds them all."""

from itertools import count
from pathlib import Path

from penchant.errors import PenchantError
from penchant.files import cells
from penchant.files.options import Source, Wording
from penchant.files.workspace import Workspace, literal
from penchant.phrases import counted

_SHOWN = 5
_BAD = """(
    SELECT line, string_agg(DISTINCT problem, '; ' ORDER BY problem) AS problem
    FROM checked WHERE problem IS NOT NULL GROUP BY line)"""


def count_bad(workspace: Workspace) -> int:
    return int(workspace.one("SELECT count(DISTINCT line) FROM checked WHERE problem IS NOT NULL")[0])


def refusal(workspace: Workspace, source: Source, bad: int, wording: Wording) -> PenchantError:
    first = workspace.run(f"SELECT line, left(problem, 300) FROM {_BAD} ORDER BY line LIMIT {_SHOWN}")
    lines = [f"{counted(bad, 'bad row')}{wording.nothing_done}:"]
    lines += [f"  {source.place} {line}: {problem}" for line, problem in first]
    lines.append(wording.if_bad_rows)
    if any(problem.startswith("the rating") for _, problem in first):
        lines.append(
            f"If a value stands for no rating, drop it with {wording.unrated.format(value='VALUE')}."
        )
    if any("outside the scale" in problem for _, problem in first):
        lines.append(f"If the scale is wrong, {wording.if_wrong_scale}.")
    return PenchantError("\n".join(lines))


def write(workspace: Workspace, source: Source, folder: Path) -> Path:
    """Write the bad rows, each with its place and cause, under a name that is not taken."""
    paths = (folder / ("rejects.csv" if n == 1 else f"rejects-{n}.csv") for n in count(1))
    path = next(path for path in paths if not path.exists())
    # Cells beyond the header's are kept too, in the last column.
    rest = f"array_to_string(cells[{len(source.names)}:], ',')"
    texts = [f"cells[{position}]" for position in range(1, len(source.names))] + [rest]
    header = [literal(f"rejected_{source.place}"), "'rejected_because'", *map(literal, source.names)]
    safe = [cells.guarded(cells.text(text, source.exact)) for text in texts]
    workspace.run(f"""COPY (SELECT * EXCLUDE (position) FROM (
            SELECT 0 AS position, {", ".join(map(cells.guarded, header))}
            UNION ALL SELECT line, line::VARCHAR, problem, {", ".join(safe)}
            FROM records JOIN {_BAD} USING (line))
        ORDER BY position) TO {literal(path.absolute())} (FORMAT csv, HEADER false)""")
    return path
