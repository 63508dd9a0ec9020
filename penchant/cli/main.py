"""The entry point. Each module adds its commands, and imports what is heavy only when one runs."""

import gc
import io
import sys
from typing import Annotated

import typer

from penchant.cli import evaluate, export, importing, operate, serve, train
from penchant.errors import PenchantError

app = typer.Typer(
    name="penchant",
    help="A self-hosted recommendation service for explicit ratings.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's help page costs more than the rest of the start-up, and its tracebacks show secrets.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (serve, importing, export, train, evaluate, operate):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"penchant {version('penchant')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        sys.exit("Error: Penchant needs Unix file locks. On Windows, run it in WSL or in Docker.")
    # Commands print users' text, which may have letters that the locale lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and bulk work make many objects and few cycles. The default is 700.
    gc.set_threshold(100_000)
    try:
        app()
    except PenchantError as error:
        sys.exit(f"Error: {error}")
    finally:
        # Python's last collections would walk all that the libraries have loaded.
        gc.freeze()
