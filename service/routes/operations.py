"""Answers about the service itself."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from datetime import date, timedelta

from starlette.requests import Request

from penchant.service.live.freshness import LAG
from penchant.service.live.reading import Reading
from penchant.service.monitoring.counters import Sums
from penchant.service.schemas.admin import ModelVersions, ServiceStatus, Statistics
from penchant.store.database import Store
from penchant.store.statistics import Distributions, Totals
from penchant.store.status import read_status
from penchant.store.versions import list_versions
from penchant.times import moment

# Here every source but `personal` is a fallback. For /popular, say, none is.
_ROUTES_ABOUT_USERS = {"/predict", "/predict/{user}/{item}", "/recommend/{user}", "/rank"}


async def status(
    request: Request, reading: Reading, after: Callable[[Store], object] | None = None
) -> ServiceStatus:
    reading.require_database()
    if after:
        await reading.fetch(after)
        # As with any write, every worker has to see it by the time that it is acknowledged.
        await asyncio.sleep(2 * LAG)
    now = await reading.fetch(read_status)
    trainer = now.activity
    return {
        "scale": {"low": now.scale.low, "high": now.scale.high},
        "synthetic": request.app.state.site.is_demo,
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


def model_versions(store: Store) -> ModelVersions:
    active = store.state().active_version
    return {
        "versions": [
            {
                "version": one.number,
                "trained_at": moment(one.created_at),
                "active": one.number == active,
                "pruned": one.pruned,
                "objection": one.rejection_reason,
                "damage": one.damage,
                "ratings": one.rating_count,
                "seconds": one.seconds,
                "settings": one.record["settings"],
                "metrics": one.record["metrics"],
                "member_weights": one.record["member_weights"],
                "curves": one.record["curves"],
            }
            for one in list_versions(store)
        ]
    }


def statistics(totals: Totals, counts: Distributions, sums: Sums) -> Statistics:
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
