"""Collects figures as they are measured, and prints them as Markdown tables."""

import sys
from collections import defaultdict

from benchmarks.sets import print_header, print_row


class Report:
    def __init__(self):
        # By table, row and set: a figure for each database.
        self._tables = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))

    def column(self, name, database):
        """Return `note(table, row, figure)`."""

        def note(table, row, figure):
            self._tables[table][row][name][database] = figure
            print(name, database, table, row, shown(figure), sep=" | ", file=sys.stderr, flush=True)

        return note

    def print(self):
        for title, rows in self._tables.items():
            names = list(dict.fromkeys(name for row in rows.values() for name in row))
            print_header(title, *names)
            for label, row in rows.items():
                print_row(label, *(" / ".join(map(shown, row[name].values())) for name in names))


def shown(figure):
    """Three digits are more than the machine's noise leaves."""
    rounded = float(f"{figure:.3g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:.{1 if rounded >= 1 else 2}f}"
