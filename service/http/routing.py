"""Routes that FastAPI declares and documents, and that a request reaches directly.

FastAPI's own way to an endpoint (middleware, a scan of the routes, dependency solving and
re-encoding) costs several times what a prediction does. It also decodes `%2F` before routing.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, FastAPI
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from penchant.errors import Unavailable
from penchant.service import limits
from penchant.service.http.admission import Claim, Intake, one_step
from penchant.service.http.bodies import BodyParser
from penchant.service.http.openapi import RIGHT, complete
from penchant.service.http.parameters import (
    IN_QUERY,
    SHORT_QUERY_BYTES,
    path_parser,
    query_parser,
    take_from_query,
)
from penchant.service.http.problems import Problem
from penchant.store.api_keys import Right

_JSON = (b"content-type", b"application/json")
# More than any route has.
_MOST_SEGMENTS = 16


def needs(right: Right | None) -> dict[str, Any]:
    """Return the options that give a route its right. With None it needs no key."""
    return {"openapi_extra": {RIGHT: right and right.name}}


class Route(APIRoute):
    """An async endpoint that takes path values, one query model, one body, the request, and
    dependencies that are async functions of the request. It returns data, None or a Response.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["operation_id"] = endpoint.__name__
        options["openapi_extra"] = {RIGHT: "admin"} | (options.get("openapi_extra") or {})
        super().__init__(path, endpoint, **options)
        right = options["openapi_extra"][RIGHT]
        self.right: Right | None = right and Right[right]
        self.segments = path.encode().split(b"/")
        wanted = self.dependant
        self._path = [
            (field.name, path.split("/").index(f"{{{field.name}}}"), path_parser(field.name, _type_of(field)))
            for field in wanted.path_params
        ]
        queries = [(one.name, query_parser(one.field_info.annotation)) for one in wanted.query_params]  # type: ignore[arg-type]
        self._query = [(name, parse, lru_cache(maxsize=64)(parse)) for name, parse in queries]
        most_bytes = limits.PUBLIC_BODY_BYTES if self.right is Right.public else limits.BODY_BYTES
        self._body = [
            (one.name, BodyParser(one.field_info.annotation, most_bytes)) for one in wanted.body_params
        ]
        self._dependencies: list[Any] = [(one.name, one.call) for one in wanted.dependencies]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Stay out of FastAPI's routing, which sees only the decoded path."""
        return Match.NONE, {}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        claim = refusal = None
        try:
            arguments = {}
            segments = scope["segments"]
            for name, place, parse in self._path:
                segment = segments[place]
                arguments[name] = parse(take_from_query(scope, name) if segment == IN_QUERY else segment)
            query = scope["query_string"]
            # Ignored, it would drop a filter in silence. Links to the open pages may carry anything.
            if query and self.right and not self._query:
                remedy = "Give options in the body" if self._body else "This route has no options"
                raise Problem.in_field("query", f"should be empty. {remedy}")
            if self._body or len(query) > SHORT_QUERY_BYTES:
                claim = Claim(scope["app"].intakes[self.right])
            for name, parse, recall in self._query:
                arguments[name] = await claim.parse(one_step(parse, query)) if claim else recall(query)
            for name, parse_body in self._body:
                assert claim
                arguments[name] = await parse_body(scope, receive, claim)
            request = Request(scope, receive)
            for name, provide in self._dependencies:
                arguments[name] = await provide(request)
            if self.dependant.request_param_name:
                arguments[self.dependant.request_param_name] = request
            answer = scope["answer"] = await self.endpoint(**arguments)
        except Problem as problem:
            answer = refusal = problem.response()
        except Unavailable as error:
            answer = Problem.unavailable(str(error)).response()
        except Exception:
            await Problem(500, "The service failed. Its log has the cause.").response()(scope, receive, send)
            raise
        finally:
            if claim:
                claim.release()
        if refusal and claim:
            arguments.clear()
            await claim.delay_refusal()
        if isinstance(answer, Response):
            await answer(scope, receive, send)
            return
        body = b"" if answer is None else orjson.dumps(answer, option=orjson.OPT_UTC_Z)
        headers = [_JSON, (b"content-length", b"%d" % len(body))] if body else []
        await send({"type": "http.response.start", "status": self.status_code or 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _type_of(field: Any) -> Any:
    return Annotated[field.field_info.annotation, *field.field_info.metadata, None]


async def _as_problem(_: Request, error: HTTPException) -> Response:
    return Problem(error.status_code, error.detail, error.headers).response()


class Router(APIRouter):
    def __init__(self, **options: Any) -> None:
        super().__init__(route_class=Route, **options)


class Api(FastAPI):
    """Sends a request straight to its Route. Anything else, such as a static file, goes FastAPI's way.

    So middleware has to wrap the Api from outside.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(redirect_slashes=False, openapi_url=None, **options)
        # By method, first segment and number of segments: each route, and its other fixed segments.
        self._table: dict[tuple[str, bytes, int], list[tuple[Route, list[tuple[int, bytes]]]]] = {}
        self.intakes = {right: Intake() for right in (None, *Right)}
        self.router.default = self._refuse
        self.exception_handler(HTTPException)(_as_problem)
        # FastAPI's own route encodes the document anew for each request, and it needs no key.
        encode = cache(lambda: orjson.dumps(self.openapi()))
        router = Router(include_in_schema=False)

        @router.get("/openapi.json", **needs(None))
        async def describe() -> Response:
            return Response(encode(), media_type="application/json")

        self.add(router)

    def add(self, router: Router) -> None:
        for route in router.routes:
            assert isinstance(route, Route)
            assert route.methods
            self.router.routes.append(route)
            fixed = [(place, text) for place, text in enumerate(route.segments) if b"{" not in text][2:]
            for method in route.methods | ({"HEAD"} if "GET" in route.methods else set()):
                key = (method, route.segments[1], len(route.segments))
                self._table.setdefault(key, []).append((route, fixed))

    def openapi(self) -> dict[str, Any]:
        known, document = self.openapi_schema, super().openapi()
        if document is not known:
            complete(document)
        return document

    def match(self, scope: Scope) -> Route | None:
        """Return an HTTP request's route, and leave it in `scope["route"]`."""
        if "segments" not in scope:
            segments = scope["segments"] = scope["raw_path"].split(b"/", _MOST_SEGMENTS)
            if route := self._find(scope["method"], segments):
                scope["route"] = route
        return scope.get("route")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (route := self.match(scope)):
            scope["app"] = self
            await route.handle(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)

    def _find(self, method: str, segments: list[bytes]) -> Route | None:
        if len(segments) > 1:
            for route, fixed in self._table.get((method, segments[1], len(segments)), ()):
                if not fixed or all(segments[place] == text for place, text in fixed):
                    return route
        return None

    async def _refuse(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.router.not_found(scope, receive, send)
            return
        methods = {method for method, _, _ in self._table}
        if allowed := ", ".join(
            sorted(method for method in methods if self._find(method, scope["segments"]))
        ):
            problem = Problem(405, f"This path takes {allowed}.", {"Allow": allowed})
        else:
            problem = Problem(404, "There is no such route. In an id, write a slash as %2F. See /docs.")
        await problem.response()(scope, receive, send)
