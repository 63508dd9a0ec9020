"""What endpoints are handed."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from penchant.service.live.commits import Commits
from penchant.service.live.reading import Reading
from penchant.service.state import App, WorkerState
from penchant.store.api_keys import Right


async def _worker(request: Request) -> WorkerState:
    app: App = request.app
    return app.worker


async def _fresh_worker(request: Request) -> WorkerState:
    worker = await _worker(request)
    await worker.view.poller.catch_up()
    return worker


async def _reading(request: Request) -> Reading:
    app: App = request.app
    view = app.worker.view
    return Reading(view, await view.poller.catch_up(), request.scope.get("right") is Right.public)


async def _reading_with_model(request: Request) -> Reading:
    reading = await _reading(request)
    if reading.version is None:
        (await _worker(request)).view.require_model()
    return reading


async def _commits(request: Request) -> Commits:
    app: App = request.app
    return app.worker.commits


Worker: TypeAlias = Annotated[WorkerState, Depends(_worker)]
# The same, once it has asked the database what changed, and so knows whether that answers.
FreshWorker: TypeAlias = Annotated[WorkerState, Depends(_fresh_worker)]
# The data and the model, with every write that was acknowledged before the request.
Fresh: TypeAlias = Annotated[Reading, Depends(_reading)]
# The same for answers that rest on the model. If it is out of reach, `no_model` would be a wrong answer.
Scoring: TypeAlias = Annotated[Reading, Depends(_reading_with_model)]
Writer: TypeAlias = Annotated[Commits, Depends(_commits)]
