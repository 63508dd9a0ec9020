from typing import Annotated

from fastapi import Path, Request

from penchant.service.dependencies import Fresh
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.routes import operations
from penchant.service.schemas.admin import ModelVersions, ServiceStatus
from penchant.snapshots import registry
from penchant.snapshots.storage import SnapshotStore
from penchant.store import trainings, versions
from penchant.store.api_keys import Right
from penchant.store.database import Store

router = Router(tags=["administration"])


@router.get("/admin/models", **needs(Right.admin))
async def list_models(reading: Fresh) -> ModelVersions:
    """The versions with their held-out metrics, newest first."""
    reading.require_database()
    return await reading.fetch(operations.model_versions)


@router.post("/admin/train", status_code=202, **needs(Right.admin))
async def request_training(request: Request, reading: Fresh) -> ServiceStatus:
    """Ask the background trainer for a new version now. `GET /status` shows its progress."""
    return await operations.status(request, reading, after=trainings.request_training)


@router.post("/admin/models/{version}/activate", **needs(Right.admin))
async def activate_model(
    version: Annotated[int, Path(ge=1)], request: Request, reading: Fresh
) -> ServiceStatus:
    """Make a version serve, and pin it: the trainer activates no other until the pin is released."""

    def activate(store: Store) -> None:
        registry.activate(store, SnapshotStore(request.app.state.site.settings), version)

    try:
        return await operations.status(request, reading, after=activate)
    except versions.NoSuchVersion as error:
        raise Problem(404, str(error)) from None


@router.post("/admin/release", **needs(Right.admin))
async def release_model(request: Request, reading: Fresh) -> ServiceStatus:
    """End a pin, and ask for a new version."""
    return await operations.status(request, reading, after=versions.release)
