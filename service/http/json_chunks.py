"""Measures JSON without parsing it, and finds where an array of objects can be split."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self, TypeAlias

from penchant.ids import MAX_ID_LENGTH
from penchant.items import MAX_ATTRIBUTE_LENGTH

# About half a millisecond of parsing.
CHUNK_BYTES = 8 << 10

# One character can be written as two escapes of six bytes.
_ESCAPE_BYTES = 12
# After the last gap between rows, the next row may close an object of its own, itself or the whole.
_LAST_BRACES = 3
_BETWEEN_ROWS = re.compile(rb"[ \t\r\n]*+,[ \t\r\n]*+(?=\{)")

# Where a row ends, and where the next begins.
Split: TypeAlias = tuple[int, int]


class JsonSize(NamedTuple):
    """What parsing and refusing cost memory and time for. White space costs next to none."""

    commas: int = 0
    fields: int = 0
    containers: int = 0
    quoted_bytes: int = 0

    @classmethod
    def of(cls, bare: bytes) -> Self:
        return cls(bare.count(b","), bare.count(b":"), bare.count(b"{") + bare.count(b"["), bare.count(0))

    @classmethod
    def upper_bound(cls, schema: dict[str, Any], definitions: dict[str, Any]) -> "JsonSize":
        """Return a size that no valid value exceeds. The schema has to bound every array and map."""
        if "$ref" in schema:
            return cls.upper_bound(definitions[schema["$ref"].rpartition("/")[2]], definitions)
        if "anyOf" in schema:
            return cls(
                *map(max, zip(*(cls.upper_bound(one, definitions) for one in schema["anyOf"]), strict=True))
            )
        field = cls(commas=1, fields=1, quoted_bytes=_ESCAPE_BYTES * MAX_ID_LENGTH)
        if "items" in schema:
            each, count = (
                cls.upper_bound(schema["items"], definitions).plus(cls(commas=1)),
                schema["maxItems"],
            )
        elif "properties" in schema:
            fields = [cls.upper_bound(one, definitions).plus(field) for one in schema["properties"].values()]
            each, count = cls().plus(*fields), 1
        elif schema.get("type") == "object":
            [value] = schema["patternProperties"].values()
            each, count = cls.upper_bound(value, definitions).plus(field), schema["maxProperties"]
        else:
            return cls(quoted_bytes=_ESCAPE_BYTES * schema.get("maxLength", MAX_ATTRIBUTE_LENGTH))
        return cls(*(count * one for one in each)).plus(cls(containers=1))

    def plus(self, *others: "JsonSize") -> "JsonSize":
        return JsonSize(*map(sum, zip(self, *others, strict=True)))


class TooLarge(Exception):
    """What follows the last split is too large by the time that it reaches `end`."""

    def __init__(self, end: int) -> None:
        self.end = end


def guess_split(text: bytearray, start: int) -> Split | None:
    """Return what looks like the last gap between rows within CHUNK_BYTES. It may lie in a string."""
    end = start + CHUNK_BYTES
    for _ in range(_LAST_BRACES):
        if (end := text.rfind(b"}", start, end)) < 0:
            break
        if gap := _BETWEEN_ROWS.match(text, end + 1):
            return gap.span()
    return None


def splits(text: bytearray, first: int, depth_of_rows: int, max_size: JsonSize) -> Iterator[Split | None]:
    """For each CHUNK_BYTES from `first` (0, or where a row begins), yield its last split, if it has one.

    Rows are the objects that lie within `depth_of_rows` brackets; with 0 there are none. TooLarge is raised
    as soon as one of them, or a text without rows, exceeds `max_size`.
    """
    depth, unsplit, resumes_at = depth_of_rows if first else 0, JsonSize(), first
    for start, bare in _without_strings(text, first):
        depth += _depth_change(bare)
        split, end = None, len(bare)
        for _ in range(_LAST_BRACES if depth_of_rows else 0):
            if (end := bare.rfind(b"}", 0, end)) < 0:
                break
            is_row = depth - _depth_change(bare[end + 1 :]) == depth_of_rows
            if is_row and (gap := _BETWEEN_ROWS.match(text, start + end + 1)):
                split, unsplit, resumes_at = gap.span(), JsonSize(), gap.end()
                break
        unsplit = unsplit.plus(JsonSize.of(bare[max(resumes_at - start, 0) :]))
        if any(count > limit for count, limit in zip(unsplit, max_size, strict=True)):
            raise TooLarge(start + len(bare))
        yield split


def _without_strings(text: bytearray, first: int) -> Iterator[tuple[int, bytes]]:
    """Yield each CHUNK_BYTES and where they start, with zeros for all that stands in quotes."""
    is_in_string = is_escaped = False
    for start in range(first, len(text), CHUNK_BYTES):
        some = bytes(text[start : start + CHUNK_BYTES])
        some = (b"_" + some[1:] if is_escaped else some).replace(b"\\\\", b"__").replace(b'\\"', b"__")
        parts = some.split(b'"')
        strings = slice(not is_in_string, None, 2)
        parts[strings] = map(bytes, map(len, parts[strings]))
        yield start, b'"'.join(parts)
        is_in_string ^= len(parts) % 2 == 0
        is_escaped = some.endswith(b"\\")


def _depth_change(bare: bytes) -> int:
    return bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")
