"""The range of an installation's ratings."""

import math
from dataclasses import dataclass
from typing import Self

from penchant.errors import PenchantError

# Models compute in single precision, which must still tell the ratings apart.
LARGEST_END = 1e6
_DIGITS = 9


@dataclass(frozen=True, slots=True)
class Scale:
    low: float
    high: float

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            low, high = map(float, text.split(".."))
        except ValueError:
            low = high = math.nan
        # 0...5 could end at 5 or at 0.5.
        if "..." in text or not -LARGEST_END <= low < high <= LARGEST_END:
            raise PenchantError(
                f"{text!r} is not a rating scale. Write the lowest rating and the highest, as in 1..5 or "
                f"-10..10, each within {LARGEST_END:,.0f} of zero."
            )
        return cls(low, high)

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def steps_a_point(self) -> float:
        """Ratings reach a training as whole numbers of such steps, which are finer than single precision."""
        return 10.0 ** (_DIGITS - math.ceil(math.log10(max(-self.low, self.high))))

    def at(self, share: float) -> float:
        """Return the rating that lies `share` of the way from the lowest to the highest."""
        return self.low + share * self.span


DEFAULT_SCALE = Scale(1.0, 5.0)
