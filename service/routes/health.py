from fastapi import Request

from service.problems import Problem
from service.routing import Router, needs
from service.schemas.answers import Health

router = Router(tags=["health"])


@router.get("/health/live", **needs(None))
async def check_live() -> Health:
    """The process answers."""
    return {"status": "live"}


@router.get("/health/ready", **needs(None))
async def check_ready(request: Request) -> Health:
    """Kernels are compiled and the active model, if there is one, is loaded.

    It stays ready while the database is away, because reads go on.
    """
    if not request.app.state.view.is_ready:
        raise Problem.unavailable("The active model is not loaded yet.")
    return {"status": "ready"}
