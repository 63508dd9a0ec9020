"""Figures as Markdown tables."""

import sys
from collections import defaultdict


def print_row(*cells):
    texts = (f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def rounded(figure):
    """Three digits of a timing are more than the machine's noise leaves."""
    figure = float(f"{figure:.3g}")
    return f"{figure:,.0f}" if figure >= 10 else f"{figure:.{1 if figure >= 1 else 2}f}"


class Report:
    """Collects figures as they are measured. A system is Penchant on one database, or the baseline."""

    def __init__(self):
        # By table, row and set: a figure for each system.
        self._tables = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))

    def recorder(self, name, system):
        """Return `record(table, row, figure)` for one set and system."""

        def record(table, row, figure):
            self._tables[table][row][name][system] = figure
            print(name, system, table, row, rounded(figure), sep=" | ", file=sys.stderr, flush=True)

        return record

    def figures(self, table, row, name):
        return self._tables[table][row][name]

    def print(self, systems):
        """Print every table. A cell has the figures of these systems, as far as they have one."""
        for title, rows in self._tables.items():
            names = list(dict.fromkeys(name for row in rows.values() for name in row))
            print_header(title, *names)
            for label, row in rows.items():
                cells = ([rounded(row[name][one]) for one in systems if one in row[name]] for name in names)
                print_row(label, *map(" / ".join, cells))
