"""Reads from an endpoint's signature where each argument comes from, and parses paths and queries.

An endpoint is an async function. Its parameters may be:

    user: Id                                       a whole segment of the path
    options: Annotated[FrozenModel, Query()]       the query, all of it
    body: Model | Batch[Model]                     the JSON body, in either form or both
    thing: Annotated[Thing, Depends(provide)]      an async function of the request, or of nothing
    request: Request

It returns a TypedDict, None or a Response. Whatever else FastAPI would take is refused here.
"""

import inspect
import re
from collections.abc import Awaitable, Callable
from functools import cache, lru_cache
from typing import Annotated, Any, TypeAlias, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote_to_bytes

from fastapi import params
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope
from typing_extensions import is_typeddict

from penchant.service import limits
from penchant.service.http.admission import Ticket, one_step
from penchant.service.http.bodies import BodyParser
from penchant.service.http.problems import Problem, Unsupported

# A query up to this long takes next to no time to parse, and next to no room in a cache.
_SHORT_QUERY_BYTES = 512
# Stands in a path for a value that the query gives. Browsers and proxies alter paths, but not queries.
_IN_QUERY = b"-"

Provider: TypeAlias = Callable[[Request], Awaitable[Any]]


class Endpoint:
    """A function, and the parsers of its arguments. Making one raises Unsupported, or it can be served."""

    def __init__(self, function: Callable[..., Any], path: str, max_body_bytes: int) -> None:
        self._function = function
        self._path: list[tuple[str, int, Callable[[bytes], Any]]] = []
        self._query: tuple[str, Callable[[bytes], BaseModel], Callable[[bytes], BaseModel]] | None = None
        self._body: tuple[str, BodyParser] | None = None
        self._providers: list[tuple[str, Provider]] = []
        self._dependencies: set[Any] = set()
        if not inspect.iscoroutinefunction(function):
            raise Unsupported("an endpoint that is not `async def`, or that yields")
        hints = get_type_hints(function, include_extras=True)
        result = self.result_type = hints.get("return")
        self.returns_response = _is_subclass(result, Response)
        if not (self.returns_response or is_typeddict(result) or result is type(None)):
            raise Unsupported("a return annotation other than a TypedDict, None or a Response")
        for name, parameter in inspect.signature(function).parameters.items():
            try:
                if name not in hints or parameter.default is not parameter.empty:
                    raise Unsupported("a default, or no annotation")
                self._add_parameter(name, hints[name], path.split("/"), max_body_bytes)
            except Unsupported as error:
                raise Unsupported(f"the parameter `{name}`, with {error.feature}") from None

    def _add_parameter(self, name: str, hint: Any, segments: list[str], max_body_bytes: int) -> None:
        bare, *metadata = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        markers = [one for one in metadata if isinstance(one, params.Param | params.Body | params.Depends)]
        marker = markers[-1] if markers else None
        if getattr(marker, "alias", None) or getattr(marker, "validation_alias", None):
            raise Unsupported("an alias")
        if type(marker) is params.Depends:
            if marker.dependency in self._dependencies or marker.scope:
                raise Unsupported("a dependency that is used twice, or has a scope")
            self._dependencies.add(marker.dependency)
            self._providers.append((name, _provider(marker.dependency)))
        elif f"{{{name}}}" in segments and type(marker) in (params.Path, type(None)):
            self._path.append((name, segments.index(f"{{{name}}}"), _path_parser(name, hint)))
        elif type(marker) is params.Query:
            if self._query or not _is_subclass(bare, BaseModel):
                raise Unsupported("Query() on anything but one model of the whole query")
            parse = _query_parser(bare)
            self._query = name, parse, lru_cache(maxsize=64)(parse)
        elif marker:
            raise Unsupported(f"{type(marker).__name__}()")
        elif bare is Request:
            self._providers.append((name, _the_request))
        else:
            parser = BodyParser(hint, max_body_bytes)
            if self._body:
                raise Unsupported("a second body")
            self._body = name, parser

    def needs_ticket(self, scope: Scope) -> bool:
        return self._body is not None or len(scope["query_string"]) > _SHORT_QUERY_BYTES

    async def call(self, scope: Scope, receive: Receive, ticket: Ticket | None, is_open: bool) -> Any:
        arguments, segments = {}, scope["segments"]
        for name, place, parse_segment in self._path:
            segment = segments[place]
            arguments[name] = parse_segment(_pop_from_query(scope, name) if segment == _IN_QUERY else segment)
        scope["path_params"] = arguments.copy()
        query = scope["query_string"]
        if self._query:
            name, parse, parse_cached = self._query
            arguments[name] = await ticket.parse(one_step(parse, query)) if ticket else parse_cached(query)
        # Ignored, it would drop a filter in silence. Links to the open pages may carry anything.
        elif query and not is_open:
            remedy = "Give options in the body" if self._body else "This route has no options"
            raise Problem.in_field("query", f"should be empty. {remedy}")
        if self._body:
            assert ticket
            name, parse_body = self._body
            arguments[name] = await parse_body(scope, receive, ticket)
        request = Request(scope, receive)
        for name, provide in self._providers:
            arguments[name] = await provide(request)
        return await self._function(**arguments)


def _is_subclass(annotation: Any, base: type) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, base)


async def _the_request(request: Request) -> Request:
    return request


def _provider(dependency: Any) -> Provider:
    if not inspect.iscoroutinefunction(dependency):
        raise Unsupported("a dependency that is not `async def`, or that yields")
    hints = get_type_hints(dependency, include_extras=True)
    takes = [(hints.get(name), one.kind) for name, one in inspect.signature(dependency).parameters.items()]
    if not takes:
        return lambda _: dependency()
    if takes != [(Request, inspect.Parameter.POSITIONAL_OR_KEYWORD)]:
        raise Unsupported("a dependency that takes anything but the request")
    provide: Provider = dependency
    return provide


def _path_parser(name: str, annotation: Any) -> Callable[[bytes], Any]:
    """Parse one segment of the raw path. It is decoded only here, so an id may hold a slash."""
    validate = TypeAdapter(annotation).validator.validate_python

    def parse(segment: bytes) -> Any:
        try:
            return validate((unquote_to_bytes(segment) if b"%" in segment else segment).decode())
        except UnicodeDecodeError:
            raise Problem.in_field(name, "should be percent-encoded UTF-8") from None
        except ValidationError as error:
            raise Problem.invalid(error, name) from None

    return parse


def _pop_from_query(scope: Scope, name: str) -> bytes:
    """Remove a value from the query, and return it as a segment of a path. Without one, "-" is the value."""
    query = b"&" + scope["query_string"]
    if not (found := re.search(b"&%s=([^&]*)" % name.encode(), query)):
        return _IN_QUERY
    scope["query_string"] = (query[: found.start()] + query[found.end() :])[1:]
    return found[1].replace(b"+", b" ")


@cache
def _query_parser(model: type[BaseModel]) -> Callable[[bytes], BaseModel]:
    """Parse a query string into a model, whose array fields may be given several times."""
    # Requests with the same query share one instance, so a default such as the time would go stale.
    has_factory = any(field.default_factory for field in model.model_fields.values())
    if has_factory or not model.model_config.get("frozen"):
        raise Unsupported("a query model that is not frozen, or has a default_factory")
    fields = model.model_json_schema()["properties"]
    repeatable = {
        name for name, field in fields.items() if any("items" in one for one in field.get("anyOf", [field]))
    }

    def parse(query: bytes) -> BaseModel:
        if query.count(b"&") >= limits.QUERY_VALUES:
            raise Problem.in_field("query", f"should have at most {limits.QUERY_VALUES:,} values")
        given: dict[str, Any] = {}
        try:
            for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
                if name in repeatable:
                    given.setdefault(name, []).append(value)
                elif given.setdefault(name, value) != value and name in fields:
                    raise Problem.in_field(name, "should be given once")
            return model.model_validate(given)
        except UnicodeDecodeError:
            raise Problem.in_field("query", "should be percent-encoded UTF-8") from None
        except ValidationError as error:
            raise Problem.invalid(error, "query") from None

    return parse
