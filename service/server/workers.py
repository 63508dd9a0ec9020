"""One server: a listening socket, the workers that share it, and a trainer beside them."""

import errno
import shutil
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

import uvicorn

from penchant.errors import PenchantError
from penchant.service.app import create_app
from penchant.service.monitoring import logs
from penchant.service.server.connections import Connections, reserve_files
from penchant.service.server.protocol import Protocol
from penchant.service.server.supervisor import GRACE_SECONDS, Child
from penchant.service.state import ServerConfig


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow starts. Connections wait in its queue until a worker is ready."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PenchantError(
                f"Port {port} on {host} is in use. Stop what uses it, or choose another with --port."
            ) from None
        raise PenchantError(f"Cannot listen on {host}:{port}: {error}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Otherwise the kernel takes megabytes of answers for each client that reads none.
    with suppress(OSError):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 64 << 10)
    return listener


def run_server(
    config: ServerConfig,
    listener: socket.socket,
    workers: int,
    companions: Mapping[str, Callable[[], None]],
    on_ready: Callable[[], None],
) -> None:
    """Serve until SIGTERM or Ctrl-C. This process is the first worker, which saves starting another."""
    logs.configure()
    jobs = {f"worker {n}": partial(_work, config, listener) for n in range(2, workers + 1)} | dict(companions)
    children = [Child(name, job) for name, job in jobs.items()]
    shutil.rmtree(config.metrics_folder, ignore_errors=True)
    try:
        config.settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        config.metrics_folder.mkdir(parents=True)
    except OSError as error:
        raise PenchantError(f"Cannot write to the data folder: {error}. Check PENCHANT_DATA_DIR.") from None
    try:
        for child in children:
            child.start()
        _work(config, listener, on_ready, children)
    finally:
        for child in children:
            child.stop()
        for child in children:
            child.join()
        shutil.rmtree(config.metrics_folder, ignore_errors=True)


def _work(
    config: ServerConfig,
    listener: socket.socket,
    on_ready: Callable[[], None] | None = None,
    children: Sequence[Child] = (),
) -> None:
    connections = Connections(reserve_files())

    class Worker(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            connections.sweep()
            if on_ready:
                on_ready()

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            for child in children:
                child.stop()
            await super().shutdown(sockets)

    # uvicorn raises the signal again once it has shut down, and by default that skips every `finally`.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        options = uvicorn.Config(
            create_app(config),
            lifespan="on",
            http=partial(Protocol, connections),  # type: ignore[arg-type]
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=GRACE_SECONDS - 2,
        )
        Worker(options).run([listener])
