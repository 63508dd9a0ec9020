"""Whole `penchant` commands, as a shell runs them, with cached kernels."""

import os
import subprocess
import sys
import time

import psutil

from penchant.settings import Settings
from penchant.store.opening import open_store
from penchant.store.versions import list_versions
from tests.support.servers import PENCHANT, wait_for

SECONDS, MEMORY = "Commands, s", "Memory and disk, MiB"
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


def timed(command, env):
    """Return a command's seconds, and its peak memory in MiB."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), env=env, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command}: {process.stderr.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def _runner(installation, note):
    def run(label, *arguments, with_memory=False):
        seconds, memory = timed([PENCHANT, *arguments], installation.env)
        note(SECONDS, label, seconds)
        if with_memory:
            note(MEMORY, f"{label}: peak", memory)

    return run


def _opened(installation):
    return open_store(
        Settings(**{name: installation.settings[name] for name in ("data_dir", "database_url")})
    )


def fill(installation, given, note, trained_before):
    """Import and train. A generated set is tuned on one database only: return the options that spare it."""
    run = _runner(installation, note)
    run("`import`", "import", given.ratings, with_memory=True)
    options = [] if given.is_real else trained_before or []
    if not options:
        run("The first `train`, with tuning", "train", with_memory=True)
    run("`import` of 1% more", "import", given.later)
    run("`train` with known settings", "train", *options, with_memory=True)
    with _opened(installation) as store:
        newest = list_versions(store)[0]
        if store.file:
            note(MEMORY, "The SQLite file", store.file.stat().st_size / 2**20)
            note(MEMORY, "One snapshot", newest.size / 2**20)
    _start(installation, given, note, "")
    return [f"--set={name}={newest.record['settings'][name]}" for name in _TUNED]


def describe(installation, given, note):
    _runner(installation, note)("`import --items`", "import", given.catalogue, "--items", "--attribute=price")
    _start(installation, given, note, ", with a full catalogue")


def _start(installation, given, note, condition):
    started = time.perf_counter()
    server = installation.serve("--no-trainer")
    note(SECONDS, f"`serve` until ready{condition}", time.perf_counter() - started)
    for user in given.users[:1000]:
        server.ok("GET", f"/recommend/{user}")
    memory = psutil.Process(server.popen.pid).memory_info()
    note(MEMORY, f"A worker's own{condition}", (memory.rss - memory.shared) / 2**20)
    server.stop()


def look_after(installation, given, note):
    """Run the remaining commands. The last one discards the snapshots."""
    run, file = _runner(installation, note), installation.folder / "copy"
    for label, command in (
        ("`import typer` in Python", [sys.executable, "-c", "import typer"]),
        ("`--help`", [PENCHANT, "--help"]),
    ):
        note(SECONDS, label, min(timed(command, installation.env)[0] for _ in range(5)))
    run("`export`", "export", "-", with_memory=True)
    for option in "--items", "--recommendations":
        run(f"`export {option}`", "export", "-", option)
    started, trainer = time.perf_counter(), installation.start("trainer")
    wait_for(trainer.logs)
    note(SECONDS, "`trainer` until it runs", time.perf_counter() - started)
    trainer.kill()
    if given.is_real:
        run("`import` of the same file", "import", given.ratings, "--keep")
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
