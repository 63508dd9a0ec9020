from penchant.service.dependencies import Worker
from penchant.service.http.problems import Problem
from penchant.service.http.routing import Router, needs
from penchant.service.schemas.responses import Health

router = Router(tags=["health"])


@router.get("/health/live", **needs(None))
async def check_live() -> Health:
    """The process answers."""
    return {"status": "live"}


@router.get("/health/ready", **needs(None))
async def check_ready(worker: Worker) -> Health:
    """Kernels are compiled, the active model, if there is one, is loaded, and the database is not gone.

    It stays ready while PostgreSQL is out of reach, because reads go on.
    """
    view = worker.view
    if view.store.sqlite:
        view.store.sqlite.require_writable()
    if view.poller.loss:
        raise Problem.unavailable(str(view.poller.loss))
    if not view.is_ready:
        raise Problem.unavailable("The active model is not loaded yet.")
    return {"status": "ready"}
