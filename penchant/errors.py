"""Failures that a user can act on."""

from collections.abc import Iterable
from typing import Self


class PenchantError(Exception):
    """A failure whose message names the cause and the remedy. It is shown without a traceback."""


class Unavailable(PenchantError):
    """The database is away, locked or full. Trying again later may work."""

    PREFIX = "The database is not available: "

    @classmethod
    def because(cls, error: BaseException | str | None) -> Self:
        # Only the first line: PostgreSQL's details quote the data.
        cause = str(error).partition("\n")[0]
        return cls(f"{cls.PREFIX}{cause}.")


class DatabaseLost(Unavailable):
    """The database or its tables are gone, or cannot be written to. Waiting does not end that."""


def refuse_unknown(keywords: Iterable[str], allowed: type) -> None:
    """Do what Python does for a mistyped argument, where the keywords are those of a TypedDict."""
    if unknown := [name for name in keywords if name not in allowed.__annotations__]:
        raise TypeError(f"There is no option {unknown[0]!r}. They are: {', '.join(allowed.__annotations__)}.")
