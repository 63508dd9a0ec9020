import math
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from penchant.errors import Unavailable
from penchant.service.dependencies import FreshWorker
from penchant.service.http.routing import Router, needs
from penchant.service.monitoring.metrics import Metrics
from penchant.service.schemas.admin import ServiceStatus, Statistics
from penchant.store.api_keys import Right
from penchant.store.status import read_status
from penchant.times import moment

# Here every source but `personal` is a fallback. For /popular, say, none is.
_ROUTES_ABOUT_USERS = {"/predict", "/predict/{user}/{item}", "/recommend/{user}", "/rank"}

router = Router(tags=["monitoring"])


@router.get("/status", **needs(Right.read))
async def get_status(worker: FreshWorker) -> ServiceStatus:
    """Which version is active, how far it is behind, and what the trainer is doing."""
    now = await worker.view.query(read_status)
    trainer = now.activity
    return {
        "scale": {"low": now.scale.low, "high": now.scale.high},
        "synthetic": worker.config.is_demo,
        "model_version": now.active.number if now.active else None,
        "trained_at": moment(now.active.created_at if now.active else None),
        "pinned": now.pinned,
        "untrained_events": now.events_since,
        "trainer_running": trainer.trainer_running,
        "training_requested": now.training_requested,
        "training": {"stage": trainer.stage, "share_done": trainer.share_done} if trainer.stage else None,
        "last_training": None
        if trainer.outcome is None
        else {
            "outcome": trainer.outcome,
            "detail": trainer.detail,
            "finished_at": moment(trainer.finished_at),
            "seconds": trainer.seconds,
        },
    }


@router.get("/statistics", **needs(Right.read))
async def get_statistics(worker: FreshWorker) -> Statistics:
    """The shape of the data and of the answers. Counts of a large store are kept for a while."""
    view = worker.view
    view.require_database()
    totals, counts = await worker.statistics.get(view.store, view.replica.state.revision)
    sums = await worker.counters.sums()
    sources: Counter[str] = Counter()
    for (route, source), count in sums["answers"].items():
        if route in _ROUTES_ABOUT_USERS:
            sources[source] += int(count)
    samples = int(sums["live_samples"][()])
    return {
        "users": totals.users,
        "items": totals.items,
        "ratings": totals.ratings,
        "seen": totals.seen,
        "by_day": [
            {"day": date(1970, 1, 1) + timedelta(day), "ratings": n} for day, n in counts.days.items()
        ],
        "by_rating": [{"rating": rating, "ratings": n} for rating, n in counts.ratings.items()],
        "long_tail": [{"ratings": ratings, "items": n} for ratings, n in counts.ratings_an_item.items()],
        "sources": sources,
        "live_samples": samples,
        "live_rmse": math.sqrt(sums["live_squared_error"][()] / samples) if samples else None,
    }


@router.get("/metrics", response_class=PlainTextResponse, **needs(Right.read))
async def get_metrics(worker: FreshWorker) -> Response:
    """Prometheus metrics, summed over this server's workers."""
    status = None
    with suppress(Unavailable):
        status = await worker.view.query(read_status)
    metrics = Metrics(await worker.counters.sums(), status)
    return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
