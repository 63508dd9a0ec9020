"""All that a worker serves: the data API, with administration and the dashboard, guarded and monitored."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from penchant.service.access import KeyGuard, LocalGuard
from penchant.service.app import create_app
from penchant.service.dashboard import pages
from penchant.service.http.routing import Api
from penchant.service.keyring import Keyring
from penchant.service.monitoring.counters import Counters
from penchant.service.monitoring.live_error import LiveError
from penchant.service.monitoring.requests import RequestMonitor
from penchant.service.monitoring.statistics import StatisticsCache
from penchant.service.routes import admin, monitoring
from penchant.service.server.memory import Reclaimer
from penchant.settings import Settings

_CHORE_SECONDS = 1.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ServerConfig:
    """What the workers of one server are all given."""

    settings: Settings
    key: str | None = field(repr=False)  # None under --no-auth
    tally_folder: Path
    is_demo: bool


def create_api(settings: Settings) -> Api:
    api = create_app(settings)
    for resource in (monitoring, admin):
        api.add(resource.router)
    pages.add_to(api)
    return api


def create_worker_app(site: ServerConfig) -> ASGIApp:
    api = create_api(site.settings)
    tally = api.state.tally = Counters(site.tally_folder)
    api.state.site, api.state.census = site, StatisticsCache()
    api.state.rating_observers.append(LiveError(api.state, tally))
    _repeat_while_serving(api, tally.share)
    _repeat_while_serving(api, Reclaimer())

    app: ASGIApp
    if site.key is None:
        app = LocalGuard(api)
    else:
        keyring = Keyring(site.key)
        _repeat_while_serving(api, lambda: keyring.reload(api.state.view.store))
        app = KeyGuard(api, keyring)
    if origins := site.settings.cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=[origin.rstrip("/").lower() for origin in origins],
            allow_methods=["*"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=["Retry-After", "X-Request-ID"],
        )
    return RequestMonitor(app, tally, site.settings.log_requests)


def _repeat_while_serving(api: Api, chore: Callable[[], Awaitable[None]]) -> None:
    outer_lifespan = api.router.lifespan_context

    async def repeat() -> None:
        while True:
            try:
                await chore()
            except Exception:
                logger.exception("A background task failed.")
            await asyncio.sleep(_CHORE_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with outer_lifespan(app):
            task = asyncio.create_task(repeat())
            try:
                yield
            finally:
                task.cancel()

    api.router.lifespan_context = lifespan
