"""Times every command and route, on both databases and on small and large sets, beside the peers.

It takes about 80 minutes on two cores, and needs the peers, wrk and PostgreSQL's binaries.
"""

import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks import commands, inputs, limits, load, routes, sets, training
from benchmarks.report import Report
from benchmarks.rival import Rival
from tests.support.postgres import Postgres
from tests.support.servers import Installation

DATABASES = ["SQLite", "PostgreSQL"]


def measure(installation, given, note, trained_before, with_baseline):
    """Take one installation through its life. Return the options that repeat its training without tuning."""
    options = commands.fill(installation, given, note, trained_before)
    with Rival(installation.folder / "baseline") if with_baseline else nullcontext() as rival:
        if rival:
            rival.start(given, note)
        commands.describe(installation, given, note)
        load.measure(installation, rival, given, note)
    routes.measure(installation, given, note)
    commands.look_after(installation, given, note)
    return options


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--sets", nargs="*", default=inputs.NAMES, choices=inputs.NAMES)
    parser.add_argument("--databases", nargs="+", default=DATABASES, choices=DATABASES)
    parser.add_argument("--no-peers", action="store_true")
    chosen, report = parser.parse_args(), Report()
    limits.measure()
    with Postgres(durable=True) as postgres:
        for name in chosen.sets:
            with tempfile.TemporaryDirectory() as scratch:
                given, options = inputs.prepare(name, chosen.data, Path(scratch)), None
                for database in chosen.databases:
                    with_baseline = database == "SQLite" and not chosen.no_peers and given.has_baseline
                    with (
                        tempfile.TemporaryDirectory() as folder,
                        postgres.database() as url,
                        Installation(Path(folder), database_url=None if database == "SQLite" else url) as one,
                    ):
                        options = measure(one, given, report.column(name, database), options, with_baseline)
    report.print()
    if not chosen.no_peers:
        training.measure(chosen.data)


if __name__ == "__main__":
    main()
