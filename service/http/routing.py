"""Routes that FastAPI declares and documents, and that a request reaches directly.

FastAPI's own way to an endpoint decodes `%2F` before routing, parses a body in one go, and takes
over three times the processor time for each `GET /predict` (`python -m benchmarks.plumbing`).

So these classes take a part of what FastAPI's do. The rest raises Unsupported where it is declared, and
works in a plain FastAPI application that is mounted.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NoReturn
from urllib.parse import quote

import orjson
from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from pydantic_core import to_jsonable_python
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send

from penchant.errors import Unavailable
from penchant.service import limits
from penchant.service.http.admission import AdmissionQueue, Ticket
from penchant.service.http.endpoints import Endpoint
from penchant.service.http.openapi import RIGHT, complete
from penchant.service.http.problems import Problem, Unsupported
from penchant.store.api_keys import Right

_JSON = (b"content-type", b"application/json")
_MAX_SEGMENTS = 16
# The first segment is fixed, and each of the others is fixed or a whole parameter.
_PATH = re.compile(rf"/[\w.~-]*(/[\w.~-]*|/\{{\w+\}}){{0,{_MAX_SEGMENTS - 2}}}", re.ASCII)
# A route's options that work here, or that only describe it. Any other has to keep its default.
_OPTIONS = {
    *("methods", "status_code", "name", "operation_id", "include_in_schema", "openapi_extra", "tags"),
    *("summary", "description", "response_description", "responses", "callbacks", "deprecated"),
    # Only a plain application passes one, and it serves the route FastAPI's way.
    "dependency_overrides_provider",
}
_DEFAULTS = {name: one.default for name, one in inspect.signature(APIRoute).parameters.items()}


def needs(right: Right | None) -> dict[str, Any]:
    """Return the options that give a route its right. With None it needs no API key, and without, `admin`."""
    return {"openapi_extra": {RIGHT: right and right.name}}


def _unsupported(feature: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise Unsupported(feature)

    return refuse


class Route(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["openapi_extra"] = {RIGHT: "admin"} | (options.get("openapi_extra") or {})
        right = options["openapi_extra"][RIGHT]
        self.right: Right | None = right and Right[right]
        max_body_bytes = limits.PUBLIC_BODY_BYTES if self.right is Right.public else limits.BODY_BYTES
        try:
            if not _PATH.fullmatch(path):
                raise Unsupported("a path with a converter, or a parameter that is first or not a segment")
            self._endpoint = Endpoint(endpoint, path, max_body_bytes)
            allowed = _OPTIONS | ({"response_class"} if self._endpoint.returns_response else set())
            if options.get("response_model") in (None, self._endpoint.result_type):
                allowed.add("response_model")
            for name, value in options.items():
                default = _DEFAULTS.get(name)
                # FastAPI wraps some defaults, and passes others on as empty lists.
                if name not in allowed and value not in (default, getattr(default, "value", default), []):
                    raise Unsupported(f"the option `{name}`")
        except Unsupported as error:
            raise Unsupported(f"{error.feature} (at {path})") from None
        options["operation_id"] = options.get("operation_id") or endpoint.__name__
        super().__init__(path, endpoint, **options)

    async def serve(self, scope: Scope, receive: Receive, send: Send, queue: AdmissionQueue) -> None:
        ticket = Ticket(queue) if self._endpoint.needs_ticket(scope) else None
        refusal = None
        try:
            result = scope["result"] = await self._endpoint.call(scope, receive, ticket, self.right is None)
            if not isinstance(result, Response):
                body = orjson.dumps(result, to_jsonable_python, orjson.OPT_UTC_Z)
        except Problem as problem:
            result = refusal = problem.response()
        except HTTPException as error:
            result = refusal = _response_to(error)
        except Unavailable as error:
            result = Problem.unavailable(str(error)).response()
        except Exception:
            await Problem(500, "The service failed. Its log has the cause.").response()(scope, receive, send)
            raise
        finally:
            if ticket:
                ticket.release()
        if refusal and ticket:
            await ticket.delay_refusal()
        if isinstance(result, Response):
            await result(scope, receive, send)
            return
        status, headers = self.status_code or 200, [_JSON, (b"content-length", b"%d" % len(body))]
        if status == 204:
            body, headers = b"", []
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _response_to(error: HTTPException) -> Response:
    if error.status_code < 400:
        return Response(status_code=error.status_code, headers=error.headers)
    return Problem(error.status_code, error.detail, error.headers).response()


class Router(APIRouter):
    """Routes in a table, by method, first segment and number of segments."""

    def __init__(self, *, prefix: str = "", tags: Sequence[str] = (), include_in_schema: bool = True) -> None:
        super().__init__(prefix=prefix, tags=[*tags], include_in_schema=include_in_schema, route_class=Route)
        self._table: dict[tuple[str, bytes, int], list[tuple[Route, list[tuple[int, bytes]]]]] = {}
        self._indexed: list[Route] = []
        self._is_included = False

    add_route = _unsupported("a Starlette route")
    add_websocket_route = add_api_websocket_route = _unsupported("a WebSocket")
    add_event_handler = _unsupported("an event handler in place of the lifespan")
    include_router = mount = _unsupported("a router or a mount inside a router")
    host = _unsupported("routing by host")
    frontend = _unsupported("a frontend")

    def add_api_route(self, *arguments: Any, **options: Any) -> None:
        if self._is_included or options.get("route_class_override"):
            raise Unsupported("a route of another class, or on a router that has been included already")
        super().add_api_route(*arguments, **options)
        route = self.routes.pop()
        assert isinstance(route, Route)
        self._add(route)

    def extend(self, other: "Router") -> None:
        other.check_routes()
        other._is_included = True
        for route in other._indexed:
            self._add(route)

    def check_routes(self) -> None:
        if self.routes != self._indexed:
            raise Unsupported("a change to the list `routes`")

    def find(self, method: str, segments: list[bytes]) -> Route | None:
        if len(segments) > 1:
            for route, fixed in self._table.get((method, segments[1], len(segments)), ()):
                if not fixed or all(segments[place] == text for place, text in fixed):
                    return route
        return None

    def methods_at(self, segments: list[bytes]) -> list[str]:
        return sorted(one for one in {method for method, _, _ in self._table} if self.find(one, segments))

    def _add(self, route: Route) -> None:
        assert route.methods
        self.routes.append(route)
        self._indexed.append(route)
        segments = route.path.encode().split(b"/")
        fixed = [(place, text) for place, text in enumerate(segments) if b"{" not in text][2:]
        for method in route.methods | ({"HEAD"} if "GET" in route.methods else set()):
            self._table.setdefault((method, segments[1], len(segments)), []).append((route, fixed))


class Api(FastAPI):
    """A request passes the middleware, and goes straight to its Route or else to a mount.

    Routes match the scope's `raw_path`, below its `root_path`. Errors are problem documents.
    """

    router: Router
    # FastAPI's own adds telemetry, whose spans hold paths, and so user ids.
    __call__ = Starlette.__call__
    mcp = _unsupported("MCP")
    add_exception_handler = _unsupported("an exception handler in place of raising Problem")

    def __init__(
        self,
        *,
        title: str = "API",
        version: str = "0",
        summary: str | None = None,
        description: str = "",
        middleware: Sequence[Middleware] = (),
        lifespan: Lifespan[Any] | None = None,
    ) -> None:
        about: dict[str, Any] = {"title": title, "summary": summary, "description": description}
        super().__init__(**about, version=version, middleware=middleware, openapi_url=None)
        self.exception_handlers.clear()
        self.router = Router()
        if lifespan:
            self.router.lifespan_context = lifespan
        self._mounts: list[tuple[Mount, Right | None]] = []
        self._queues = {right: AdmissionQueue() for right in (None, *Right)}
        # FastAPI's own route encodes the document anew for each request.
        encode = cache(lambda: orjson.dumps(self.openapi()))

        @self.get("/openapi.json", include_in_schema=False, **needs(None))
        async def describe() -> Response:
            return Response(encode(), media_type="application/json")

    @property
    def dependency_overrides(self) -> Any:
        raise Unsupported("dependency_overrides")

    @dependency_overrides.setter
    def dependency_overrides(self, overrides: Any) -> None:
        if overrides:
            raise Unsupported("dependency_overrides")

    def include_router(self, router: APIRouter, **options: Any) -> None:
        if options or not isinstance(router, Router):
            raise Unsupported("include_router with options, or with a plain APIRouter")
        self.router.extend(router)

    def mount(
        self, path: str, app: ASGIApp, name: str | None = None, right: Right | None = Right.admin
    ) -> None:
        """Serve another application to callers with `right`. It has to bound its own request bodies."""
        self._mounts.append((Mount(path, app, name=name), right))

    def openapi(self) -> dict[str, Any]:
        known, document = self.openapi_schema, super().openapi()
        if document is not known:
            complete(document)
        return document

    def build_middleware_stack(self) -> ASGIApp:
        self.router.check_routes()
        if self.exception_handlers or self.root_path or self.debug:
            raise Unsupported("setting exception_handlers, root_path or debug")
        app: ASGIApp = self._dispatch
        for wrap, arguments, options in reversed(self.user_middleware):
            app = wrap(app, *arguments, **options)
        return app

    def right_needed(self, scope: Scope) -> Right | None:
        """Return the right that an HTTP request needs. Even to learn that a path leads nowhere takes one."""
        if route := self._match(scope):
            return route.right
        rights = (right for mount, right in self._mounts if mount.matches(scope)[0] is Match.FULL)
        return next(rights, Right.public)

    def _match(self, scope: Scope) -> Route | None:
        """Look a request's route up, once, so that the route whose right was checked is the one that runs."""
        if "segments" not in scope:
            path = scope["raw_path"]
            if (root := scope.get("root_path")) and path.startswith(prefix := quote(root).encode() + b"/"):
                path = path[len(prefix) - 1 :]
            segments = scope["segments"] = path.split(b"/", _MAX_SEGMENTS)
            scope["route"] = self.router.find(scope["method"], segments)
        route: Route | None = scope["route"]
        return route

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.router.lifespan(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif route := self._match(scope):
            await route.serve(scope, receive, send, self._queues[route.right])
        else:
            try:
                await self._mounted_app(scope)(scope, receive, send)
            except HTTPException as error:
                await _response_to(error)(scope, receive, send)

    def _mounted_app(self, scope: Scope) -> ASGIApp:
        for mount, _ in self._mounts:
            match, changes = mount.matches(scope)
            if match is Match.FULL:
                scope.update(changes)
                del scope["segments"]
                return mount.app
        if allowed := ", ".join(self.router.methods_at(scope["segments"])):
            raise HTTPException(405, f"This path takes {allowed}.", {"Allow": allowed})
        raise HTTPException(404, "There is no such route. In an id, write a slash as %2F. See /docs.")
