"""A DuckDB database and a scratch folder that last for one import or export."""

import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import duckdb
import orjson

from penchant.errors import PenchantError

# Past this, DuckDB spills to the scratch folder. Each of its threads needs a share.
MEMORY = "640MB"
MOST_THREADS = 4
LONGEST_LINE = 4 << 20
_ROWS_A_LINE = 256


@dataclass(frozen=True, slots=True)
class Workspace:
    database: duckdb.DuckDBPyConnection
    folder: Path

    def run(self, sql: str) -> list[Any]:
        return self.database.execute(sql).fetchall()

    def one(self, sql: str) -> Any:
        return self.database.execute(sql).fetchone()

    def stream(self, sql: str) -> Iterator[Any]:
        cursor = self.database.cursor().execute(sql)
        while rows := cursor.fetchmany(10_000):
            yield from rows

    def spool(self, rows: Iterable[Sequence[Any]], types: Mapping[str, str]) -> str:
        """Return a query for Python's rows, which reach DuckDB quickest as columns in JSON Lines."""
        path, rest = self.folder / uuid4().hex, iter(rows)
        with path.open("wb") as file:
            while part := list(islice(rest, _ROWS_A_LINE)):
                file.writelines(_lines_of(part, types))
        columns = ", ".join(f"{identifier(name)}: {literal(f'{kind}[]')}" for name, kind in types.items())
        return f"""FROM (SELECT {", ".join(f"unnest({name}) AS {name}" for name in map(identifier, types))}
            FROM read_json({literal(path)}, format = 'newline_delimited', columns = {{{columns}}}))"""


def _lines_of(rows: Sequence[Sequence[Any]], names: Iterable[str]) -> list[bytes]:
    line = orjson.dumps(
        dict(zip(names, zip(*rows, strict=True), strict=True)), option=orjson.OPT_APPEND_NEWLINE
    )
    if len(line) <= LONGEST_LINE or len(rows) == 1:
        return [line]
    return _lines_of(rows[: len(rows) // 2], names) + _lines_of(rows[len(rows) // 2 :], names)


@contextmanager
def open_workspace() -> Iterator[Workspace]:
    try:
        scratch = TemporaryDirectory(prefix="penchant-")
    except OSError:
        raise PenchantError("There is no folder for temporary files. Set TMPDIR to one.") from None
    with scratch as folder:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "memory_limit": MEMORY,
            "temp_directory": folder,
        }
        try:
            with duckdb.connect(config=config) as database, _interruptible(database):
                workspace = Workspace(database, Path(folder))
                threads, has_bar = workspace.one(
                    "SELECT current_setting('threads'), current_setting('enable_progress_bar')"
                )
                workspace.run(f"SET threads = {min(threads, MOST_THREADS)}")
                # A notebook without ipywidgets has no bar, and there DuckDB refuses even to turn it off.
                if has_bar:
                    workspace.run("SET enable_progress_bar = false")
                yield workspace
        except BrokenPipeError:
            raise
        except RuntimeError as error:
            # DuckDB wraps a Ctrl-C that arrives during a query.
            if str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            raise
        except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise PenchantError(_first_line(error)) from error
        except duckdb.InvalidInputException as error:
            cause = _first_line(error).replace(f"{folder}/", "")
            raise PenchantError(
                f"The file is damaged, or has a line over {LONGEST_LINE >> 20} MiB. {cause}"
            ) from error


@contextmanager
def _interruptible(database: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """After Ctrl-C, DuckDB waits for its threads to finish the query, unless it is told to stop them."""

    def stop(*_: object) -> None:
        database.interrupt()
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    wrapped = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    for number in wrapped:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in wrapped:
            signal.signal(number, signal.default_int_handler)


def literal(text: object) -> str:
    """Quote text for DuckDB, whose views and COPY statements take no parameters."""
    return "'" + str(text).replace("\0", "").replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
