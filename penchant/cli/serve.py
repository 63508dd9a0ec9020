"""The `serve` command."""

from __future__ import annotations

import socket
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.errors import PenchantError

if TYPE_CHECKING:
    from penchant.settings import Settings

app = typer.Typer()

DEMO_FOLDER = "penchant-demo"


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes that answer requests.")] = 1,
    no_trainer: Annotated[bool, typer.Option("--no-trainer", help="Run no background trainer.")] = False,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Ask for no key. Loopback only.")] = False,
    demo: Annotated[
        bool, typer.Option("--demo", help=f"Serve synthetic ratings from ./{DEMO_FOLDER}, with no key.")
    ] = False,
) -> None:
    """Run the API and the dashboard, with a background trainer. The database is migrated first."""
    from penchant.service.access import is_loopback, saved_api_key
    from penchant.service.server.workers import listen, run_server
    from penchant.service.state import ServerConfig
    from penchant.settings import Settings
    from penchant.snapshots.storage import SnapshotStore
    from penchant.store.opening import open_store

    if (no_auth or demo) and not is_loopback(host):
        option = "--demo" if demo else "--no-auth"
        raise PenchantError(f"{option} asks for no key, so it cannot listen on {host}. Leave out --host.")
    # The demo reads no setting, so nothing can lead it to the user's database or snapshots.
    settings = Settings.model_construct(data_dir=Path(DEMO_FOLDER).absolute()) if demo else Settings()
    listener = listen(host, port)
    port = listener.getsockname()[1]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    open_store(settings, upgrade=True).close()
    # Inside a worker, a bad PENCHANT_SNAPSHOT_URL would be a traceback.
    SnapshotStore(settings)

    api_key = None
    if demo:
        example = f"curl {url}/recommend/{_prepare_demo(settings)}"
        hint = f"Its ratings and titles are synthetic. Open that address, or try:\n\n  {example}\n"
    elif no_auth:
        hint = "It asks for no key."
    elif settings.api_key and (api_key := settings.api_key.get_secret_value().strip()):
        hint = "The API key is PENCHANT_API_KEY."
    else:
        key_file = settings.data_dir / "api-key"
        api_key, hint = saved_api_key(key_file), f"The API key is in {key_file}"

    # Several servers may share a data folder, but no two share this name.
    metrics_folder = settings.data_dir / "metrics" / f"{socket.gethostname()}-{host}-{port}"
    run_server(
        ServerConfig(settings, api_key, metrics_folder, demo),
        listener,
        workers,
        companions={} if no_trainer else {"trainer": partial(_train_in_background, settings)},
        on_ready=lambda: print(f"Penchant is ready at {url}\n{hint}", flush=True),
    )


def _train_in_background(settings: Settings) -> None:
    from penchant.trainer.background.loop import run

    run(settings)


def _prepare_demo(settings: Settings) -> str:
    """Load and train whatever an earlier start has not, and return a user to ask about."""
    from penchant.progress import progress_bar
    from penchant.service import demo
    from penchant.store.opening import open_store
    from penchant.trainer.background.job import train_once

    with open_store(settings) as store:
        demo.load_if_empty(store)
        if store.state().active_version is None:
            print(
                "Training on synthetic ratings. A first start also compiles, for a minute or so.", flush=True
            )
            with progress_bar() as report:
                train_once(store, settings, report_progress=report)
    return demo.user_id(0)
