"""Receives a JSON body and turns it into an endpoint's argument, at a cost that is bounded beforehand."""

import re
from codecs import BOM_UTF8
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json
from starlette.types import Receive, Scope

from penchant.recommender.steps import Steps
from penchant.service import limits
from penchant.service.http.admission import Ticket
from penchant.service.http.json_chunks import CHUNK_BYTES, JsonSize, TooLarge, guess_split, splits
from penchant.service.http.problems import Problem, Unsupported

_ARRAY = re.compile(rb"[ \t\r\n]*+\[")
_POSITION = re.compile(r"at line (\d+) column (\d+)$")
# Of a body that is too large to be valid, this much is parsed to name a fault.
_SAMPLE_BYTES = 256 << 10
# A few stray fields are cheap to parse, and are then named like any other fault.
_SLACK = JsonSize(commas=100, fields=100, containers=100, quoted_bytes=1 << 20)


class BodyParser:
    """For `One | list[One]` the first character decides, which keeps errors plain."""

    def __init__(self, annotation: Any, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        forms = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        models = [one for one in forms if isinstance(one, type) and issubclass(one, BaseModel)]
        batches = [
            one for one in forms if get_origin(one) is Annotated and get_origin(get_args(one)[0]) is list
        ]
        if len(models) > 1 or len(batches) > 1 or len(models + batches) < len(forms):
            raise Unsupported("a type that is no body: a model, a Batch, or one of each")
        parsers = [_JsonParser(one) for one in models + batches]
        self._one, self._many = parsers[0], parsers[-1]

    async def __call__(self, scope: Scope, receive: Receive, ticket: Ticket) -> Any:
        # A web page cannot send this type to another site without the site's consent.
        headers = dict(scope["headers"])
        media_type = headers.get(b"content-type", b"").partition(b";")[0]
        if media_type.strip().lower() != b"application/json":
            raise Problem(415, "Send the body as JSON, with the header Content-Type: application/json.")
        # HTTP's parser has checked that this is a number, but not how many zeros lead it.
        self._check_size(float(headers.get(b"content-length", 0)))
        body = await self._receive(receive, ticket)
        parser = self._many if _ARRAY.match(body) else self._one
        if len(body) <= CHUNK_BYTES:
            return ticket.parse_now(parser.parse, body)
        return await ticket.parse(parser.parse_in_steps(body))

    async def _receive(self, receive: Receive, ticket: Ticket) -> bytearray:
        body, has_more = bytearray(), True
        while has_more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise Problem(400, "The connection closed before the body was whole.")
            body += message.pop("body")
            has_more = message.get("more_body", False)
            if len(body) > CHUNK_BYTES:
                self._check_size(len(body))
                await ticket.grow_to(len(body))
        if body.startswith(BOM_UTF8):
            del body[: len(BOM_UTF8)]
        return body

    def _check_size(self, size: float) -> None:
        if size > self._max_bytes:
            raise Problem(413, f"body: larger than {self._max_bytes >> 20} MiB. Send less at a time.")


def _is_batch(schema: dict[str, Any]) -> bool:
    return schema.get("maxItems") == limits.BATCH


class _JsonParser:
    """One type of body. A batch, bare or as an object's only field, is parsed some rows at a time."""

    def __init__(self, annotation: Any) -> None:
        adapter = TypeAdapter(annotation)
        self._validate = adapter.validator.validate_json
        schema = whole = adapter.json_schema()
        self._field: str | None = None
        self._opening = self._closing = b""
        if _is_batch(schema):
            self._opening, self._closing, schema = b"[", b"]", schema["items"]
        elif len(fields := schema.get("properties", {})) == 1 and _is_batch(
            fields[name := next(iter(fields))]
        ):
            self._field, schema = name, fields[name]["items"]
            self._opening, self._closing = b'{"%s":[' % name.encode(), b"]}"
        try:
            self._max_size = JsonSize.upper_bound(schema, whole.get("$defs", {})).plus(_SLACK)
        except (KeyError, RecursionError):
            raise Unsupported("a body of unbounded size: give each list and dict a max_length") from None

    def parse(self, text: bytes | bytearray, first_row: int = 0) -> Any:
        try:
            return self._validate(text, strict=True)
        except ValidationError as error:
            raise Problem.invalid(error, "body", first_row) from None

    def parse_in_steps(self, body: bytearray) -> Steps[Any]:
        is_batch = self._closing and bool(_ARRAY.match(body)) == (self._field is None)
        rows: list[Any] = []
        start = 0
        # Measuring takes half as long as parsing, and a short chunk that parses was split in the right place.
        while is_batch and (split := guess_split(body, start)):
            try:
                parsed = self._validate(self._chunk(body, start, split[0], self._closing), strict=True)
            except ValidationError:
                break
            rows += self._rows_of(parsed, len(rows))
            start = split[1]
            yield
        try:
            for split in splits(body, start, len(self._closing) if is_batch else 0, self._max_size):
                if split:
                    rows += self._rows_of(self._parse_chunk(body, start, split[0], len(rows)), len(rows))
                    start = split[1]
                yield
        except TooLarge as excess:
            sample = self._chunk(body, start, min(excess.end, start + _SAMPLE_BYTES))
            raise self._fault_in(sample, len(rows)) from None
        last = self._parse_chunk(body, start, len(body), len(rows))
        if rows:
            self._rows_of(last, len(rows))[:0] = rows
        return last

    def _chunk(self, body: bytearray, start: int, end: int, closing: bytes = b"") -> bytes | bytearray:
        if (start, end) == (0, len(body)):
            return body
        return b"".join([self._opening if start else b"", memoryview(body)[start:end], closing])

    def _parse_chunk(self, body: bytearray, start: int, end: int, first_row: int) -> Any:
        closing = self._closing if end < len(body) else b""
        try:
            return self.parse(self._chunk(body, start, end, closing), first_row)
        except Problem as problem:
            message = problem.faults[0]["message"]
            if not (start and (found := _POSITION.search(message))):
                raise
            line, column = map(int, found.groups())
            if line == 1:
                column += start - body.rfind(b"\n", 0, start) - 1 - len(self._opening)
            line += body.count(b"\n", 0, start)
            raise Problem.in_field(
                "body", f"{message[: found.start()]}at line {line} column {column}"
            ) from None

    def _rows_of(self, parsed: Any, before: int) -> list[Any]:
        rows: list[Any] = getattr(parsed, self._field) if self._field else parsed
        if before + len(rows) > limits.BATCH:
            raise Problem.in_field(self._field or "body", f"List should have at most {limits.BATCH} items")
        return rows

    def _fault_in(self, sample: bytes | bytearray, first_row: int) -> Problem:
        """Name what is wrong with a value, given only its beginning."""
        try:
            self._validate(to_json(from_json(sample, allow_partial=True)), strict=True)
        except ValidationError as error:
            return Problem.invalid(error, "body", first_row, is_sample=True)
        except ValueError as error:
            return Problem.in_field("body", f"Invalid JSON: {str(error).partition(' at line')[0]}")
        return Problem.too_large("body")
