"""The data API as an ASGI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from penchant.model.warm_up import warm_up
from penchant.service.http.routing import Api
from penchant.service.live.commits import Commits
from penchant.service.live.view import LiveView
from penchant.service.routes import health, items, lists, predictions, ratings, users
from penchant.settings import Settings
from penchant.snapshots.storage import SnapshotStore
from penchant.store.opening import open_store


def create_app(settings: Settings) -> Api:
    # A worker accepts connections only after this, so one that is starting takes none from one that is ready.
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warm_up()
        with open_store(settings, timeout=settings.database_timeout, create=False) as store:
            view = app.state.view = LiveView(store, SnapshotStore(settings))
            commits = app.state.commits = Commits(store)
            await view.start()
            # What has been loaded stays, and each full collection would walk it while requests wait.
            gc.freeze()
            try:
                yield
            finally:
                await commits.close()
                await view.stop()

    app = Api(
        title="Penchant",
        version=version("penchant"),
        summary="Send ratings. Ask what a person would give an item, and what to show them next.",
        description='Ids are text, percent-encoded in a path. In a body, the integer 7 is the id "7".',
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    # Each is called with a batch of ratings just before it is queued.
    app.state.rating_observers = []
    for resource in (ratings, predictions, lists, items, users, health):
        app.add(resource.router)
    return app
