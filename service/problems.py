"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NotRequired, Self

import orjson
from pydantic import ValidationError
from starlette.responses import Response
from typing_extensions import TypedDict

from penchant.scale import Scale

MEDIA_TYPE = "application/problem+json"
_FAULTS_SHOWN = 20
# Listing faults holds up other requests, by about a millisecond for each thousand.
_FAULTS_LISTED = 100_000
_FIELD_CHARACTERS = 100


class Fault(TypedDict):
    field: str
    message: str


class ProblemDocument(TypedDict):
    """Why a request failed (RFC 9457). `errors` names each field that is at fault."""

    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[Fault]]


class Problem(Exception):
    """Raised anywhere under a route, it becomes the answer."""

    def __init__(
        self, status: int, detail: str, headers: Mapping[str, str] | None = None, faults: Sequence[Fault] = ()
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail
        self.headers = headers
        self.faults = faults

    @classmethod
    def in_field(cls, field: str, message: str) -> Self:
        return cls(422, f"{field}: {message}", faults=[{"field": field, "message": message}])

    @classmethod
    def off_scale(cls, field: str, scale: Scale) -> Self:
        return cls.in_field(field, f"should be on the scale {scale} (`penchant scale` changes it)")

    @classmethod
    def invalid(cls, error: ValidationError, whole: str) -> Self:
        """Name each field and cause, or `whole` where no one field is at fault. No input is echoed."""
        if error.error_count() > _FAULTS_LISTED:
            return cls.in_field(whole, f"has {error.error_count():,} unknown or wrong fields")
        found = error.errors(include_url=False, include_input=False, include_context=False)
        faults: list[Fault] = [
            {"field": field_name(one["loc"]) or whole, "message": one["msg"].removeprefix("Value error, ")}
            for one in found[:_FAULTS_SHOWN]
        ]
        more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
        return cls(422, f"{faults[0]['field']}: {faults[0]['message']}{more}", faults=faults)

    @classmethod
    def unavailable(cls, cause: str) -> Self:
        return cls(503, f"{cause} Send the request again shortly.", {"Retry-After": "1"})

    def response(self) -> Response:
        document: ProblemDocument = {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": self.detail,
        }
        if self.faults:
            document["errors"] = list(self.faults)
        return Response(orjson.dumps(document), self.status, self.headers, MEDIA_TYPE)


def field_name(location: Sequence[int | str]) -> str:
    """Write a place in a document as in `pairs[3].user`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:_FIELD_CHARACTERS]}" for step in location)
    return "".join(steps).removeprefix(".")
