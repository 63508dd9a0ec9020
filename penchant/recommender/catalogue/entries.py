"""The words and numbers in what the catalogue says of an item."""

import re
import unicodedata
from typing import Any

import orjson

# From here on a float mistakes a whole number for its neighbours, and ids can be that long.
EXACT_BELOW = 2.0**53
# A number as JSON writes it, so that the code "007" is not the number 7.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")


def attributes_in(text: str | None) -> dict[str, Any]:
    return orjson.loads(text) if text else {}


def categories_in(text: str | None) -> list[str]:
    return orjson.loads(text) if text else []


def words_in(text: str | None) -> list[str]:
    """Split text into words, without case or accents."""
    if text and not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold()) if text else []


def number_in(value: object) -> float | None:
    """Return the number that a value is or spells."""
    if type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value)):
        return float(value)  # type: ignore[arg-type]
    return None
