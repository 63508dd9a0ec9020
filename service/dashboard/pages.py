from pathlib import Path

from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from penchant.service.http.routing import Router, needs

_FOLDER = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # After an upgrade, a browser must not mix new files with those that it kept.
    "Cache-Control": "no-cache",
}

router = Router(include_in_schema=False)


@router.get("/", **needs(None))
async def show_dashboard() -> Response:
    return HTMLResponse((_FOLDER / "dashboard.html").read_bytes(), headers=_HEADERS)


@router.get("/docs", **needs(None))
async def show_reference() -> Response:
    return HTMLResponse((_FOLDER / "reference.html").read_bytes(), headers=_HEADERS)


class StaticAssets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_FOLDER / "static", packages=[("fastapi_swagger", "resources")])

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response
