from contextlib import suppress

from fastapi import Request
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from penchant.errors import Unavailable
from penchant.service.dependencies import Fresh
from penchant.service.http.routing import Router, needs
from penchant.service.monitoring.metrics import Metrics
from penchant.service.routes import operations
from penchant.service.schemas.admin import ServiceStatus, Statistics
from penchant.store.api_keys import Right
from penchant.store.status import read_status

router = Router(tags=["monitoring"])


@router.get("/status", **needs(Right.read))
async def get_status(request: Request, reading: Fresh) -> ServiceStatus:
    """Which version is active, how far it is behind, and what the trainer is doing."""
    return await operations.status(request, reading)


@router.get("/statistics", **needs(Right.read))
async def get_statistics(request: Request, reading: Fresh) -> Statistics:
    """The shape of the data and of the answers. Counts of a large store are kept for a while."""
    reading.require_database()
    state = request.app.state
    totals, counts = await state.census.take(state.view.store, state.view.replica.state.revision)
    return operations.statistics(totals, counts, await state.tally.sums())


@router.get("/metrics", response_class=PlainTextResponse, **needs(Right.read))
async def get_metrics(request: Request, reading: Fresh) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    status = None
    with suppress(Unavailable):
        reading.require_database()
        status = await reading.fetch(read_status)
    metrics = Metrics(await request.app.state.tally.sums(), status)
    return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
