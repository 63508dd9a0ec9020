"""Turns a request's path and query string into an endpoint's arguments."""

import re
from collections.abc import Callable
from typing import Any, get_origin
from urllib.parse import parse_qsl, unquote_to_bytes

from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.types import Scope

from penchant.service import limits
from penchant.service.http.problems import Problem

# Stands in a path for a value that the query gives. Browsers and proxies alter paths, but not queries.
IN_QUERY = b"-"
# A query up to this long takes next to no time to parse, and next to no room in a cache.
SHORT_QUERY_BYTES = 512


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


def take_from_query(scope: Scope, name: str) -> bytes:
    """Remove a value from the query, and return it as a segment of a path. Without one, "-" is the value."""
    query = b"&" + scope["query_string"]
    if not (found := re.search(b"&%s=([^&]*)" % name.encode(), query)):
        return IN_QUERY
    scope["query_string"] = (query[: found.start()] + query[found.end() :])[1:]
    return found[1].replace(b"+", b" ")


def query_parser(model: type[BaseModel]) -> Callable[[bytes], BaseModel]:
    """Parse a query string into a frozen model, whose tuple fields may be given several times."""
    repeatable = {name for name, field in model.model_fields.items() if get_origin(field.annotation) is tuple}

    def parse(query: bytes) -> BaseModel:
        if query.count(b"&") >= limits.QUERY_VALUES:
            raise Problem.in_field("query", f"should have at most {limits.QUERY_VALUES:,} values")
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
