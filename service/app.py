"""Assembles what a worker serves: its routes, its middleware, and what lives from start-up to shutdown."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib.metadata import version

from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from penchant.model.warm_up import warm_up
from penchant.service.access import ApiKeyGuard, Keyring, LocalGuard
from penchant.service.dashboard import pages
from penchant.service.live.commits import Commits
from penchant.service.live.view import LiveView
from penchant.service.memory import MemoryReclaimer
from penchant.service.monitoring.counters import Counters
from penchant.service.monitoring.live_error import LiveError
from penchant.service.monitoring.requests import RequestMonitor
from penchant.service.monitoring.statistics import StatisticsCache
from penchant.service.routes import admin, health, items, lists, monitoring, predictions, ratings, users
from penchant.service.state import App, ServerConfig, WorkerState
from penchant.snapshots.storage import SnapshotStore
from penchant.store.opening import open_store

_DESCRIPTION = (
    'Ids are text, percent-encoded in a path. In a body, the integer 7 is the id "7". '
    "A browser or a proxy may alter an id in a path. So delete with the `POST` routes that take ids in the "
    "body. Elsewhere, `-` in a path stands for an id in the query, as in `/similar/-?item=a%2Fb`."
)
_PERIOD_SECONDS = 1.0

logger = logging.getLogger(__name__)


def create_app(config: ServerConfig) -> App:
    counters = Counters(config.metrics_folder)
    keyring = None if config.api_key is None else Keyring(config.api_key)
    app = App(
        title="Penchant",
        version=version("penchant"),
        summary="Send ratings. Ask what a person would give an item, and what to show them next.",
        description=_DESCRIPTION,
        middleware=_middleware(config, counters, keyring),
        lifespan=partial(_lifespan, config, counters, keyring),
    )
    for resource in (ratings, predictions, lists, items, users, health, monitoring, admin, pages):
        app.include_router(resource.router)
    app.mount("/static", pages.StaticAssets(), right=None)
    return app


def _middleware(config: ServerConfig, counters: Counters, keyring: Keyring | None) -> list[Middleware]:
    """The outermost first: refusals are counted too, and a browser's preflight carries no API key."""
    origins = [origin.rstrip("/").lower() for origin in config.settings.cors_origins]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["Authorization", "X-Request-ID"],
        expose_headers=["Retry-After", "X-Request-ID"],
    )
    return [
        Middleware(RequestMonitor, counters, config.settings.log_requests),
        *([cors] if origins else []),
        Middleware(ApiKeyGuard, keyring) if keyring else Middleware(LocalGuard),
    ]


@asynccontextmanager
async def _lifespan(
    config: ServerConfig, counters: Counters, keyring: Keyring | None, app: App
) -> AsyncIterator[None]:
    """A worker accepts connections only after this, so one that is starting takes none from the others."""
    # At the default of 700, the feed's short-lived rows set off one collection after another.
    gc.set_threshold(100_000)
    warm_up()
    settings = config.settings
    async with AsyncExitStack() as stack:
        store = stack.enter_context(open_store(settings, timeout=settings.database_timeout, create=False))
        snapshots = SnapshotStore(settings)
        view = LiveView(store, snapshots)
        await view.start()
        stack.push_async_callback(view.stop)
        commits = Commits(store)
        stack.push_async_callback(commits.close)
        app.worker = WorkerState(
            config, snapshots, view, commits, counters, LiveError(view, counters), StatisticsCache()
        )
        # What has been loaded stays, and each full collection would walk it while requests wait.
        gc.freeze()

        periodic_tasks: list[Callable[[], Awaitable[None]]] = [counters.flush, MemoryReclaimer()]
        if keyring:
            periodic_tasks.append(partial(keyring.reload, store))
        for task in periodic_tasks:
            stack.callback(asyncio.create_task(_repeat(task)).cancel)
        yield


async def _repeat(task: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await task()
        except Exception:
            logger.exception("A background task failed.")
        await asyncio.sleep(_PERIOD_SECONDS)
