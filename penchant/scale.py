"""The range of an installation's ratings."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scale:
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    @property
    def span(self) -> float:
        return self.high - self.low

    def at(self, share: float) -> float:
        """Return the rating that lies `share` of the way from the lowest to the highest."""
        return self.low + share * self.span
