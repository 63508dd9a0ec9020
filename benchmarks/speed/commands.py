"""Whole commands of Penchant and of the baseline, as a shell runs them, with cached kernels."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple

import psutil

from benchmarks.speed.timing import time_command
from penchant.settings import Settings
from penchant.store.opening import open_store
from penchant.store.versions import list_versions
from tests.support.servers import PENCHANT, free_port, wait_for

SECONDS, MEMORY = "Commands, s", "Memory and disk, MiB"
FIRST_TRAINING, LATER_TRAINING = "The first `train`, with tuning", "`train` with known settings"
_TUNED = [
    "algorithm",
    "rank",
    "hints",
    "patience",
    "link_penalty",
    "disliked",
    "tail",
    "pickiness",
    "popularity",
]


def _runner(installation, record):
    def run(label, *arguments, with_memory=False):
        seconds, memory = time_command([PENCHANT, *arguments], installation.env)
        record(SECONDS, label, seconds)
        if with_memory:
            record(MEMORY, f"{label}: peak", memory)

    return run


def _opened(installation):
    return open_store(
        Settings(**{name: installation.settings[name] for name in ("data_dir", "database_url")})
    )


def import_and_train(installation, data, record, tuned):
    """Import and train. A generated set is tuned on one database only: return the options that spare it."""
    run = _runner(installation, record)
    run("`import`", "import", data.ratings, with_memory=True)
    options = [] if data.is_real else tuned or []
    if not options:
        run(FIRST_TRAINING, "train", with_memory=True)
    run("`import` of 1% more", "import", data.later)
    run(LATER_TRAINING, "train", *options, with_memory=True)
    with _opened(installation) as store:
        newest = list_versions(store)[0]
        if store.file:
            record(MEMORY, "The SQLite file", store.file.stat().st_size / 2**20)
            record(MEMORY, "One snapshot", newest.size / 2**20)
    _start(installation, data, record, "")
    return [f"--set={name}={newest.record['settings'][name]}" for name in _TUNED]


def import_catalogue(installation, data, record):
    _runner(installation, record)(
        "`import --items`", "import", data.catalogue, "--items", "--attribute=price"
    )
    _start(installation, data, record, ", with a full catalogue")


def _start(installation, data, record, condition):
    started = time.perf_counter()
    server = installation.serve("--no-trainer")
    record(SECONDS, f"`serve` until ready{condition}", time.perf_counter() - started)
    for user in data.users[:1000]:
        server.ok("GET", f"/recommend/{user}")
    memory = psutil.Process(server.popen.pid).memory_info()
    record(MEMORY, f"A worker's own{condition}", (memory.rss - memory.shared) / 2**20)
    server.stop()


def run_the_rest(installation, data, record):
    """Run the remaining commands. The last one discards the snapshots."""
    run, file = _runner(installation, record), installation.folder / "copy"
    for label, command in (
        ("`import typer` in Python", [sys.executable, "-c", "import typer"]),
        ("`--help`", [PENCHANT, "--help"]),
    ):
        record(SECONDS, label, min(time_command(command, installation.env)[0] for _ in range(5)))
    run("`export`", "export", "-", with_memory=True)
    for option in "--items", "--recommendations":
        run(f"`export {option}`", "export", "-", option)
    started, trainer = time.perf_counter(), installation.start("trainer")
    wait_for(trainer.logs)
    record(SECONDS, "`trainer` until it runs", time.perf_counter() - started)
    trainer.kill()
    if data.is_real:
        run("`import` of the same file", "import", data.ratings, "--keep")
        for command in "evaluate", "tune":
            run(f"`{command}`", command)
    with _opened(installation) as store:
        run("`models activate`", "models", "activate", list_versions(store, with_pruned=False)[-1].number)
    models, keys = (
        ["models list", "models release", "models retrain"],
        ["keys create shop", "keys list", "keys revoke shop"],
    )
    for command in *models, *keys, "status", "migrate", "scale 0..5":
        run(f"`{command}`", *command.split())
    if not installation.settings["database_url"]:
        run("`backup`", "backup", file)
        run("`restore`", "restore", file)


class Baseline(NamedTuple):
    url: str
    record: Callable


@contextmanager
def running_baseline(folder, data, record):
    """Time the baseline's import and training, and run its server."""
    command = [sys.executable, "-m", "benchmarks.speed.baseline", folder]
    # implicit has threads of its own, and asks that BLAS has none.
    env, port = os.environ | {"OPENBLAS_NUM_THREADS": "1"}, free_port()
    record(SECONDS, "`import`", time_command([*command, "load", data.ratings], env)[0])
    seconds = time_command([*command, "fit"], env)[0]
    for label in (FIRST_TRAINING, LATER_TRAINING):
        record(SECONDS, label, seconds)
    with psutil.Popen([*command, "serve", str(port)], env=env, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: any(one.status == psutil.CONN_LISTEN for one in process.net_connections()))
            yield Baseline(f"http://127.0.0.1:{port}", record)
        finally:
            process.kill()
