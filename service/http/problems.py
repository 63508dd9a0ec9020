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
_TITLES = {status.value: status.phrase for status in HTTPStatus}
_FAULTS_SHOWN = 20
# Listing faults holds up other requests, by about a millisecond for each thousand.
_FAULTS_LISTED = 1_000
_FIELD_CHARACTERS = 100


class Unsupported(TypeError):
    """Something of FastAPI's that would not work on these routes. It is raised as they are declared."""

    def __init__(self, feature: str) -> None:
        super().__init__(
            f"Penchant's routes do not support {feature}. penchant.service.http.endpoints lists what an "
            "endpoint may take. For anything else, mount a plain FastAPI application."
        )
        self.feature = feature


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
    """Raised anywhere under a route, it becomes the response."""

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
    def too_large(cls, field: str) -> Self:
        return cls.in_field(field, "has more fields, values or text than this route takes")

    @classmethod
    def invalid(cls, error: ValidationError, whole: str, first_row: int = 0, is_sample: bool = False) -> Self:
        """Name the first fields and causes, or `whole` where no one field is at fault. No input is echoed.

        What was checked may be the part of a batch from `first_row` on, or a sample that lacks its end.
        """
        if error.error_count() > _FAULTS_LISTED:
            return cls.in_field(whole, f"has more than {_FAULTS_LISTED:,} unknown or wrong fields")
        found = error.errors(include_url=False, include_input=False, include_context=False)
        if not (found := [one for one in found if not (is_sample and one["type"] == "missing")]):
            return cls.too_large(whole)
        faults: list[Fault] = [
            {
                "field": field_name(one["loc"], first_row) or whole,
                "message": one["msg"].removeprefix("Value error, ").partition(" after validation")[0],
            }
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
            "title": _TITLES.get(self.status, "Error"),
            "status": self.status,
            "detail": self.detail,
        }
        if self.faults:
            document["errors"] = list(self.faults)
        return Response(orjson.dumps(document), self.status, self.headers, MEDIA_TYPE)


def field_name(location: Sequence[int | str], first_row: int) -> str:
    """Write a place in a document as in `pairs[3].user`. The first index counts from `first_row`."""
    name = ""
    for step in location:
        if isinstance(step, int):
            name, first_row = f"{name}[{first_row + step}]", 0
        else:
            name += f".{step[:_FIELD_CHARACTERS]}"
    return name.removeprefix(".")
