"""Progress bars, shown on a terminal only."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield `report(stage, done, total)`, which any thread may call. A total of 0 is an unknown one."""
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
