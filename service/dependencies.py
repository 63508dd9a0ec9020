"""What endpoints are handed."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from penchant.service.live.commits import Commits
from penchant.service.live.reading import Reading
from penchant.service.live.view import LiveView
from penchant.store.api_keys import Right


async def _reading(request: Request) -> Reading:
    view: LiveView = request.app.state.view
    return Reading(view, await view.poller.catch_up(), request.scope.get("right") is Right.public)


async def _reading_with_model(request: Request) -> Reading:
    reading = await _reading(request)
    if reading.version is None:
        request.app.state.view.require_model()
    return reading


async def _commits(request: Request) -> Commits:
    return request.app.state.commits  # type: ignore[no-any-return]


# The data and the model, with every write that was acknowledged before the request.
Fresh: TypeAlias = Annotated[Reading, Depends(_reading)]
# The same for answers that rest on the model. If it is out of reach, `no_model` would be a wrong answer.
Scoring: TypeAlias = Annotated[Reading, Depends(_reading_with_model)]
Writer: TypeAlias = Annotated[Commits, Depends(_commits)]
