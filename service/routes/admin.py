import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import Path

from penchant.service.dependencies import FreshWorker
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.live.freshness import LAG
from penchant.service.routes.monitoring import get_status
from penchant.service.schemas.admin import ModelVersions, ServiceStatus
from penchant.service.state import WorkerState
from penchant.snapshots import registry
from penchant.store import trainings, versions
from penchant.store.api_keys import Right
from penchant.store.database import Store
from penchant.times import moment

router = Router(tags=["administration"])


@router.get("/admin/models", **needs(Right.admin))
async def list_models(worker: FreshWorker) -> ModelVersions:
    """The versions with their held-out metrics, newest first."""
    return await worker.view.query(_model_versions)


@router.post("/admin/train", status_code=202, **needs(Right.admin))
async def request_training(worker: FreshWorker) -> ServiceStatus:
    """Ask the background trainer for a new version now. `GET /status` shows its progress."""
    return await _change(worker, trainings.request_training)


@router.post("/admin/models/{version}/activate", **needs(Right.admin))
async def activate_model(version: Annotated[int, Path(ge=1)], worker: FreshWorker) -> ServiceStatus:
    """Make a version serve, and pin it: the trainer activates no other until the pin is released."""
    try:
        return await _change(worker, lambda store: registry.activate(store, worker.snapshots, version))
    except versions.NoSuchVersion as error:
        raise Problem(404, str(error)) from None


@router.post("/admin/release", **needs(Right.admin))
async def release_model(worker: FreshWorker) -> ServiceStatus:
    """End a pin, and ask for a new version."""
    return await _change(worker, versions.release)


async def _change(worker: WorkerState, write: Callable[[Store], object]) -> ServiceStatus:
    await worker.view.query(write)
    # As with any write, every worker has to see it by the time that it is acknowledged.
    await asyncio.sleep(2 * LAG)
    return await get_status(worker)


def _model_versions(store: Store) -> ModelVersions:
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
                "split": one.record.get("split", "random"),
                "metrics": one.record["metrics"],
                "member_weights": one.record["member_weights"],
                "curves": one.record["curves"],
            }
            for one in versions.list_versions(store)
        ]
    }
