"""Showing how far a long job is."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

# Takes the stage, and how many of its steps are done out of how many, or 0 if that is unknown.
ReportProgress: TypeAlias = Callable[[str, int, int], None]
_SECONDS_A_LINE = 2.0


@contextmanager
def progress_bar() -> Iterator[ReportProgress]:
    """Show a bar on a terminal, and nothing elsewhere. Any thread may report."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    progress = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    lock = threading.Lock()

    def report(stage: str, done: int, total: int) -> None:
        with lock:
            if [task.description for task in progress.tasks] != [stage]:
                for task in progress.task_ids:
                    progress.remove_task(task)
                progress.add_task(stage, total=None)
            progress.update(progress.task_ids[0], completed=done, total=total or None)

    with progress:
        yield report


@contextmanager
def progress_anywhere() -> Iterator[ReportProgress]:
    """Show a bar on a terminal. In a notebook or a log, print what has changed every few seconds."""
    if sys.stderr.isatty():
        with progress_bar() as report:
            yield report
        return
    began, has_ended, latest = time.monotonic(), threading.Event(), ""

    def note(stage: str, done: int, total: int) -> None:
        nonlocal latest
        latest = f"{stage}, {done} of {total}" if total else stage

    def print_changes() -> None:
        printed = ""
        while not has_ended.wait(_SECONDS_A_LINE):
            if latest != printed:
                printed = latest
                print(f"{time.monotonic() - began:.0f} s: {printed}", file=sys.stderr, flush=True)

    printer = threading.Thread(target=print_changes, daemon=True)
    printer.start()
    try:
        yield note
    finally:
        has_ended.set()
        printer.join()
