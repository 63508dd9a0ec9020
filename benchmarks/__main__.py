"""Times every command and route, on both databases and on small and large sets, beside the peers.

It takes about 80 minutes on two cores, and needs the peers, wrk and PostgreSQL's binaries.
"""

import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks import sets
from benchmarks.report import Report, print_header, print_row, rounded
from benchmarks.speed import commands, inputs, limits, load, routes, training
from tests.support.postgres import Postgres
from tests.support.servers import Installation

DATABASES, BASELINE = ["SQLite", "PostgreSQL"], "Baseline"
# The rows of the main table in docs/speed.md, and where each is in the full report.
SUMMARY = {
    "`import`, s": (commands.SECONDS, "`import`"),
    "The first `train`, with tuning, s": (commands.SECONDS, commands.FIRST_TRAINING),
    "A later `train`, s": (commands.SECONDS, commands.LATER_TRAINING),
    "`serve` until ready, s": (commands.SECONDS, "`serve` until ready, with a full catalogue"),
    "`/predict`, a second": (load.RATES, "`/predict`"),
    "`/recommend`, a second": (load.RATES, "`/recommend`"),
    "… with one write in ten": (load.RATES, "… with one write in ten"),
    "`POST /ratings`, a second": (load.RATES, "`POST /ratings`"),
    "`/recommend` at half its peak: median, µs": (load.LATENCY, "Median, µs"),
    "… p99, µs": (load.LATENCY, "p99, µs"),
    "… p99 during a training, over p99": (load.LATENCY, "p99 during a training, over p99"),
}


def measure_set(data, postgres, report, options):
    """Take an installation on each database through its life."""
    tuned = None
    for database in options.databases:
        record = report.recorder(data.name, database)
        with_baseline = database == "SQLite" and not options.no_peers and data.has_baseline
        with (
            tempfile.TemporaryDirectory() as folder,
            postgres.database() as url,
            Installation(Path(folder), database_url=None if database == "SQLite" else url) as installation,
        ):
            tuned = commands.import_and_train(installation, data, record, tuned)
            running = commands.running_baseline(Path(folder), data, report.recorder(data.name, BASELINE))
            with running if with_baseline else nullcontext() as baseline:
                commands.import_catalogue(installation, data, record)
                load.measure(installation, baseline, data, record)
            if not options.summary:
                routes.measure(installation, data, record)
                commands.run_the_rest(installation, data, record)


def print_summary(report, name, databases):
    print_header(name, *databases, "Times as fast as the baseline, on SQLite")
    for label, (table, row) in SUMMARY.items():
        figures, speedup = report.figures(table, row, name), ""
        if BASELINE in figures and "SQLite" in figures:
            ratio = figures["SQLite"] / figures[BASELINE]
            speedup = f"{ratio if table == load.RATES else 1 / ratio:.1f}"
        print_row(label, *(rounded(figures[one]) if one in figures else "" for one in databases), speedup)


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--sets", nargs="*", default=inputs.NAMES, choices=inputs.NAMES)
    parser.add_argument("--databases", nargs="+", default=DATABASES, choices=DATABASES)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--summary", action="store_true", help="measure only each set's main table")
    options, report = parser.parse_args(), Report()
    if not options.summary:
        limits.measure()
    with Postgres(durable=True) as postgres:
        for name in options.sets:
            with tempfile.TemporaryDirectory() as scratch:
                measure_set(inputs.prepare(name, options.data, Path(scratch)), postgres, report, options)
            print_summary(report, name, options.databases)
    if not options.summary:
        report.print(options.databases)
        if not options.no_peers:
            training.measure(options.data)


if __name__ == "__main__":
    main()
