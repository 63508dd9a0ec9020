"""Turns a request's path, query string and body into an endpoint's arguments."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import lru_cache
from types import UnionType
from typing import Any, Union, get_args, get_origin
from urllib.parse import parse_qsl, unquote_to_bytes

from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import Receive, Scope, Send

from service.problems import Problem

# A body above this size is checked on a thread, so that other requests go on.
_LARGE_BODY = 32 << 10


def path_parser(name: str, annotation: Any) -> Callable[[bytes], Any]:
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


def query_parser(model: type[BaseModel]) -> Callable[[bytes], BaseModel]:
    """Parse a query string into a frozen model, whose tuple fields may be given several times."""
    repeatable = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is tuple}

    @lru_cache(maxsize=64)
    def parse(query: bytes) -> BaseModel:
        given: dict[str, Any] = {}
        try:
            for name, value in parse_qsl(query.decode(), keep_blank_values=True, errors="strict"):
                if name in repeatable:
                    given.setdefault(name, []).append(value)
                elif given.setdefault(name, value) != value and name in model.model_fields:
                    raise Problem.in_field(name, "should be given once")
            return model.model_validate(given)
        except UnicodeDecodeError:
            raise Problem.in_field("query", "should be percent-encoded UTF-8") from None
        except ValidationError as error:
            raise Problem.invalid(error, "query") from None

    return parse


class BodyParser:
    """Parses a JSON body. For `One | list[One]` the first character decides, which keeps errors plain."""

    def __init__(self, annotation: Any, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._keep_limited_body = RequestBodyLimitMiddleware(self._keep_body, most_bytes)
        forms = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        self._one, self._many = TypeAdapter(forms[0]).validator, TypeAdapter(forms[-1]).validator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> Any:
        # A web page cannot send this type to another site without the site's consent.
        headers = dict(scope["headers"])
        media_type = headers.get(b"content-type", b"").partition(b";")[0]
        if media_type.strip().lower() != b"application/json":
            raise Problem(415, "Send the body as JSON, with the header Content-Type: application/json.")
        # HTTP's parser holds a body to its stated length, and one of four digits is far below any limit.
        is_small = 0 < len(headers.get(b"content-length", b"")) <= 4
        await (self._keep_body if is_small else self._keep_limited_body)(scope, receive, send)
        body = scope.pop("body")
        return await asyncio.to_thread(self._parse, body) if len(body) > _LARGE_BODY else self._parse(body)

    async def _keep_body(self, scope: Scope, receive: Receive, _: Send) -> None:
        try:
            parts = [await receive()]
            while parts[-1].get("more_body"):
                parts.append(await receive())
        except HTTPException:
            raise Problem(
                413, f"body: larger than {self._most_bytes >> 20} MiB. Send less at a time."
            ) from None
        if parts[-1]["type"] == "http.disconnect":
            raise Problem(400, "The connection closed before the body was whole.")
        scope["body"] = b"".join([part["body"] for part in parts])

    def _parse(self, body: bytes) -> Any:
        body = body.removeprefix(BOM_UTF8).lstrip()
        try:
            return (self._many if body.startswith(b"[") else self._one).validate_json(body, strict=True)
        except ValidationError as error:
            raise Problem.invalid(error, "body") from None
