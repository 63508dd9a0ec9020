"""Whatever FastAPI offers either works on the fast routes, or is refused before a request arrives."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Annotated

import httpx
import pytest
from fastapi import (
    APIRouter,
    BackgroundTasks,
    Body,
    Cookie,
    Depends,
    FastAPI,
    File,
    Form,
    Header,
    HTTPException,
    Path,
    Query,
    Request,
    Response,
    Security,
    UploadFile,
)
from fastapi.responses import HTMLResponse, StreamingResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from typing_extensions import TypedDict

from penchant.service.access import ApiKeyGuard, Keyring
from penchant.service.http.problems import MEDIA_TYPE, Unsupported
from penchant.service.http.routing import Api, Router, needs
from penchant.service.schemas.fields import RequestModel
from penchant.service.schemas.writes import Batch
from penchant.store.api_keys import Right


class Echo(TypedDict):
    value: object


class Options(RequestModel):
    k: int = 1
    tags: list[str] | None = Field(None, alias="tag", max_length=3)


class Other(RequestModel):
    name: str


class Mutable(BaseModel):
    k: int = 1


class Dated(RequestModel):
    at: float = Field(default_factory=time.time)


class Unbounded(RequestModel):
    names: list[str]


class FewRows(RequestModel):
    rows: list[Other] = Field(max_length=1_000)


async def plain() -> Echo:
    return {"value": "plain"}


async def echo(word: str) -> Echo:
    return {"value": word}


async def method_of(request: Request):
    return request.method


async def nested(method: Annotated[str, Depends(method_of)]):
    return method


async def with_header(agent: Annotated[str, Header()]):
    return agent


async def yielding() -> Echo:
    yield {"value": 1}


def blocking() -> Echo:
    return {"value": 1}


def taking(annotation, returns=Echo):
    async def endpoint(thing):
        return {"value": thing}

    endpoint.__annotations__ = {"thing": annotation, "return": returns}
    return endpoint


def ask(app, line, root_path="", **options):
    async def request():
        transport = httpx.ASGITransport(app, root_path=root_path)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await http.request(*line.split(), **options)

    return asyncio.run(request())


@pytest.fixture
def app():
    app = Api()
    app.get("/echo/{word}")(echo)
    return app


PARAMETERS = {
    "header": (Annotated[str, Header()], "Header()"),
    "cookie": (Annotated[str, Cookie()], "Cookie()"),
    "form": (Annotated[str, Form()], "Form()"),
    "file": (Annotated[bytes, File()], "File()"),
    "upload": (UploadFile, "no body"),
    "embedded body": (Annotated[Other, Body(embed=True)], "Body()"),
    "optional body": (Other | None, "no body"),
    "two kinds of body": (Other | Options, "no body"),
    "bare list": (list[Other], "no body"),
    "unbounded body": (Unbounded, "unbounded"),
    "bare query value": (int, "no body"),
    "marked query value": (Annotated[int, Query()], "one model"),
    "mutable query": (Annotated[Mutable, Query()], "not frozen"),
    "computed default": (Annotated[Dated, Query()], "default_factory"),
    "alias": (Annotated[str, Path(alias="other")], "alias"),
    "not in the path": (Annotated[str, Path()], "Path()"),
    "response": (Response, "no body"),
    "background tasks": (BackgroundTasks, "no body"),
    "nested dependency": (Annotated[str, Depends(nested)], "anything but the request"),
    "header in a dependency": (Annotated[str, Depends(with_header)], "anything but the request"),
    "blocking dependency": (Annotated[str, Depends(blocking)], "async def"),
    "yielding dependency": (Annotated[str, Depends(yielding)], "yields"),
    "class as a dependency": (Annotated[Options, Depends()], "async def"),
    "scoped dependency": (Annotated[str, Depends(plain, scope="function")], "scope"),
    "security scheme": (Annotated[str, Depends(HTTPBearer())], "async def"),
    "security": (Annotated[str, Security(method_of)], "Security()"),
}


@pytest.mark.parametrize("name", PARAMETERS)
def test_a_parameter_that_would_not_be_filled_is_refused_by_name(app, name):
    annotation, cause = PARAMETERS[name]
    with pytest.raises(Unsupported, match=r"the parameter `thing`.*\(at /there\)") as refusal:
        app.post("/there")(taking(annotation))
    assert cause in refusal.value.feature


async def with_default(agent: str = Header()) -> Echo: ...
async def two_bodies(one: Other, two: Other) -> Echo: ...
async def two_queries(one: Annotated[Other, Query()], two: Annotated[Options, Query()]) -> Echo: ...
async def twice(one: Annotated[str, Depends(plain)], two: Annotated[str, Depends(plain)]) -> Echo: ...


def add_late(app):
    app.include_router(router := Router())
    router.get("/late")(plain)


DECLARATIONS = {
    "a default": lambda app: app.get("/a")(with_default),
    "a second body": lambda app: app.post("/a")(two_bodies),
    "one model": lambda app: app.get("/a")(two_queries),
    "used twice": lambda app: app.get("/a")(twice),
    "not `async def`": lambda app: app.get("/a")(blocking),
    "that yields": lambda app: app.get("/a")(yielding),
    "return annotation": lambda app: app.get("/a")(taking(Request, returns=Other)),
    "`response_model`": lambda app: app.get("/a", response_model=Other)(plain),
    "`response_model_exclude_none`": lambda app: app.get("/a", response_model_exclude_none=True)(plain),
    "`response_class`": lambda app: app.get("/a", response_class=HTMLResponse)(plain),
    "`dependencies`": lambda app: app.get("/a", dependencies=[Depends(plain)])(plain),
    "`strict_content_type`": lambda app: app.router.add_api_route("/a", plain, strict_content_type=False),
    "another class": lambda app: app.router.add_api_route("/a", plain, route_class_override=APIRoute),
    "a converter": lambda app: app.get("/a/{word:path}")(echo),
    "not a segment": lambda app: app.get("/a/{word}.json")(echo),
    "is first": lambda app: app.get("/{word}")(echo),
    "plain APIRouter": lambda app: app.include_router(APIRouter()),
    "with options": lambda app: app.include_router(Router(), dependencies=[Depends(plain)]),
    "included already": add_late,
    "a router or": lambda app: Router().include_router(Router()),
    "a mount inside": lambda app: Router().mount("/a", FastAPI()),
    "Starlette route": lambda app: app.add_route("/a", plain),
    "WebSocket": lambda app: app.websocket("/a")(plain),
    "by host": lambda app: app.host("shop.example", FastAPI()),
    "event handler": lambda app: app.router.add_event_handler("startup", plain),
    "exception handler": lambda app: app.exception_handler(KeyError)(plain),
    "dependency_overrides": lambda app: app.dependency_overrides.update({plain: blocking}),
    "overrides": lambda app: setattr(app, "dependency_overrides", {plain: blocking}),
    "exception_handlers": lambda app: app.exception_handlers.update({404: plain}),
    "root_path": lambda app: setattr(app, "root_path", "/api"),
    "`routes`": lambda app: app.routes.append(APIRoute("/a", plain)),
}


@pytest.mark.parametrize("cause", DECLARATIONS)
def test_what_would_be_ignored_is_refused_by_the_time_that_the_app_is_built(app, cause):
    def build():
        DECLARATIONS[cause](app)
        app.build_middleware_stack()

    with pytest.raises(Unsupported) as refusal:
        build()
    assert cause in refusal.value.feature


@pytest.mark.parametrize("make", [Api, Router])
@pytest.mark.parametrize("option", ["dependencies", "default_response_class", "routes", "on_startup"])
def test_an_option_for_all_routes_is_refused(make, option):
    with pytest.raises(TypeError, match=option):
        make(**{option: [Depends(plain)]})


def test_fastapi_has_no_way_to_declare_things_that_is_not_known_here():
    verbs = {"get", "put", "post", "patch", "delete", "head", "options", "trace"}
    wrappers = {"api_route", "route", "websocket", "websocket_route", "on_event", "exception_handler"}
    working = {"add_middleware", "middleware", "routes", "url_path_for", "setup", "lifespan"}
    dispatching = {"app", "handle", "matches", "not_found"}
    offered = {name for name in dir(FastAPI) + dir(APIRouter) if not name.startswith("_")}
    assert offered - {*vars(Api), *vars(Router)} - verbs - wrappers - working - dispatching == set()


def test_middleware_runs_in_starlettes_order_however_it_is_added():
    def signing(inner, name):
        async def call(scope, receive, send):
            scope.setdefault("passed", []).append(name)
            await inner(scope, receive, send)

        return call

    app = Api(middleware=[Middleware(signing, "second"), Middleware(signing, "third")])
    app.add_middleware(signing, "first")
    app.add_middleware(GZipMiddleware, minimum_size=1)

    @app.middleware("http")
    async def stamp(request, call_next):
        response = await call_next(request)
        response.headers["x-stamp"] = "yes"
        return response

    @app.post("/passed")
    async def passed(request: Request, body: Other) -> Echo:
        return {"value": [*request.scope["passed"], body.name]}

    response = ask(app, "POST /passed", json={"name": "body"})
    assert response.json() == {"value": ["first", "second", "third", "body"]}
    assert (response.headers["x-stamp"], response.headers["content-encoding"]) == ("yes", "gzip")
    assert ask(app, "GET /nowhere").headers["x-stamp"] == "yes"


def test_each_kind_of_parameter_is_filled(app):
    router = Router(prefix="/shop")

    @router.post("/{number}/all", status_code=201, operation_id="everything")
    async def all_kinds(
        number: Annotated[int, Path(ge=1)],
        options: Annotated[Options, Query()],
        body: Batch[Other] | Other,
        method: Annotated[str, Depends(method_of)],
        constant: Annotated[Echo, Depends(plain)],
        request: Request,
    ) -> Echo:
        link = request.url_for("echo", word="hi").path
        return {"value": [number, options.tags, body, method, constant["value"], request.path_params, link]}

    app.include_router(router)
    for body in ({"name": "ann"}, [{"name": "ann"}]):
        response = ask(app, "POST /shop/7/all?tag=a&tag=b", json=body)
        assert response.status_code == 201
        assert response.json()["value"] == [7, ["a", "b"], body, "POST", "plain", {"number": 7}, "/echo/hi"]
    assert ask(app, "POST /shop/0/all", json=[]).json()["errors"][0]["field"] == "number"
    assert app.openapi()["paths"]["/shop/{number}/all"]["post"]["operationId"] == "everything"


def test_a_limit_on_rows_holds_in_a_large_body_too(app):
    app.post("/few")(taking(FewRows))
    statuses = [ask(app, "POST /few", json={"rows": n * [{"name": "a"}]}).status_code for n in (1_000, 1_001)]
    assert statuses == [200, 422]


def test_a_route_may_be_added_after_the_first_request(app):
    assert ask(app, "GET /late").status_code == 404
    app.get("/late")(plain)
    assert ask(app, "GET /late").json() == {"value": "plain"}


def test_an_endpoint_may_return_nothing_or_any_response(app):
    done = []

    async def nothing() -> None: ...

    @app.get("/stream", response_class=StreamingResponse)
    async def stream() -> StreamingResponse:
        return StreamingResponse(iter("abc"), background=BackgroundTask(done.append, True))

    app.get("/null")(nothing)
    app.get("/empty", status_code=204)(nothing)
    assert [ask(app, f"GET /{path}").text for path in ("null", "empty", "stream")] == ["null", "", "abc"]
    assert done == [True]


def test_an_http_exception_becomes_a_problem_with_its_status_and_headers(app):
    @app.get("/raise/{status}")
    async def fail(status: int) -> None:
        raise HTTPException(status, "Not now.", {"X-Why": "busy"})

    for status in (409, 499, 304):
        response = ask(app, f"GET /raise/{status}")
        assert (response.status_code, response.headers["x-why"]) == (status, "busy")
        if status == 304:
            assert response.content == b""
        else:
            assert (response.headers["content-type"], response.json()["detail"]) == (MEDIA_TYPE, "Not now.")


def test_the_app_works_under_a_root_path_and_mounted_in_another(app):
    outer = FastAPI()
    outer.mount("/shop/v1", app)
    app.mount("/extra", inner := FastAPI())
    inner.get("/plain")(plain)
    assert ask(outer, "GET /shop/v1/echo/a%2Fb").json() == {"value": "a/b"}
    assert ask(outer, "GET /shop/v1/extra/plain").json() == {"value": "plain"}
    assert ask(outer, "PUT /shop/v1/echo/a").headers["allow"] == "GET, HEAD"
    for path in ("/api/echo/a", "/echo/a"):
        assert ask(app, f"GET {path}", root_path="/api").json() == {"value": "a"}


def test_a_router_works_in_a_plain_application():
    router, app = Router(), FastAPI()
    router.get("/echo/{word}")(echo)
    app.include_router(router)
    assert ask(app, "GET /echo/a").json() == {"value": "a"}


def test_a_mounted_application_has_all_of_fastapi_and_needs_admin_unless_told_otherwise():
    rights = {b"main": Right.admin, b"site": Right.public}
    app = Api(middleware=[Middleware(ApiKeyGuard, SimpleNamespace(right_of=rights.get))])
    extra = FastAPI()
    extra.get("/header")(taking(Annotated[str, Header()]))
    app.mount("/closed", extra)
    app.mount("/shared", extra, right=Right.public)

    def status(path, api_key):
        headers = {"Authorization": f"Bearer {api_key}", "thing": "here"}
        response = ask(app, f"GET {path}/header", headers=headers)
        assert response.is_error or response.json() == {"value": "here"}
        return response.status_code

    assert [status("/closed", "main"), status("/closed", "site"), status("/shared", "site")] == [
        200,
        403,
        200,
    ]


def test_a_route_needs_admin_unless_told_otherwise(app):
    app.add_middleware(ApiKeyGuard, Keyring("main"))
    app.get("/open", **needs(None))(plain)
    assert [ask(app, f"GET {path}").status_code for path in ("/open", "/echo/a")] == [200, 401]
    assert app.openapi()["paths"]["/echo/{word}"]["get"]["x-right"] == "admin"


def converse(app, kind, *messages):
    """Return the types of the messages that the app sends."""
    waiting, sent = [{"type": f"{kind}.{one}"} for one in messages], []

    async def receive():
        return waiting.pop(0)

    async def send(message):
        sent.append(message["type"])

    asyncio.run(app({"type": kind, "path": "/extra/socket"}, receive, send))
    return sent


def test_the_lifespan_runs():
    events = []

    @asynccontextmanager
    async def lifespan(app):
        events.append(app)
        yield
        events.append("ended")

    sent = converse(app := Api(lifespan=lifespan), "lifespan", "startup", "shutdown")
    assert (sent, events) == (["lifespan.startup.complete", "lifespan.shutdown.complete"], [app, "ended"])


def test_a_websocket_reaches_no_mount_since_no_guard_checks_it(app):
    async def accept(scope, receive, send):
        await send({"type": "websocket.accept"})

    app.mount("/extra", accept)
    assert converse(app, "websocket", "connect") == ["websocket.close"]
