"""Plain columns of text, which read the same on a terminal and in a pipe."""

from collections.abc import Iterable, Sequence

from penchant import times

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    lines = [[str(cell) for cell in row] for row in ([header, *rows] if header else rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def ago(time: int) -> str:
    seconds = max(times.now() - time, 0) // 1000
    unit, length = next(((unit, length) for unit, length in _UNITS if seconds >= 2 * length), ("s", 1))
    return f"{seconds // length} {unit} ago"
