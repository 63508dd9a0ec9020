"""Choosing an installation's scale from the values of its first import."""

from collections.abc import Mapping

from penchant.errors import PenchantError
from penchant.files.options import Wording
from penchant.scale import Scale

# Narrowest first.
USUAL = [Scale(*ends) for ends in ((0, 1), (1, 5), (0.5, 5), (0, 5), (1, 10), (0, 10), (-10, 10), (0, 100))]
_RARE = 0.01
_COMMON = 0.05
# This many ratings show how far their scale reaches.
_ENOUGH = 100


def choose_scale(counts: Mapping[float, int], wording: Wording) -> Scale:
    """Pick the narrowest usual scale for the values, given how often each occurs. Strays fall outside it."""
    counts = _without_strays(counts)
    low, high = min(counts), max(counts)
    fitting = [scale for scale in USUAL if low in scale and high in scale]
    if not fitting:
        raise PenchantError(
            f"The ratings run from {low:g} to {high:g}, which fits no usual scale. Check the rating column. "
            f"Then give the scale with {wording.any_scale}, "
            f"or drop a placeholder with {wording.unrated.format(value='VALUE')}."
        )
    # Ratings that are all 1 say nothing for 0..1.
    scale = fitting[low == high == 1]
    zeros, total = counts.get(0, 0), sum(counts.values())
    low_ratings = sum(count for value, count in counts.items() if 0 < value <= scale.at(0.25))
    if low == 0 and high > 1 and zeros >= _COMMON * total and zeros > 3 * low_ratings:
        raise PenchantError(
            f"{zeros:,} of {total:,} ratings are 0 and few others are low, so 0 may mean unrated. "
            f"Add {wording.unrated.format(value=0)} to drop them, "
            f"or {wording.scale.format(low=scale.low, high=scale.high)} to keep them as the lowest rating."
        )
    # Lists learn from the scale's top quarter, which thumbs of -1 and 1 would never reach on -10..10.
    if total >= _ENOUGH and scale.span > 5 and high < scale.at(0.75):
        raise PenchantError(
            f"The ratings run from {low:g} to {high:g}, and none is near the top of the usual scale {scale}. "
            f"Give their own scale with {wording.any_scale}."
        )
    return scale


def _without_strays(counts: Mapping[float, int]) -> Mapping[float, int]:
    """Leave out slips, which are rare, and placeholders such as 99 or -1, which are far from the rest."""
    for core in (Scale(0, 5), Scale(0, 10), Scale(-10, 10), Scale(0, 100)):
        inside = {value: count for value, count in counts.items() if value in core}
        outside = counts.keys() - inside.keys()
        if not outside:
            break
        if not inside.keys() - {0}:
            continue
        low, high = min(inside), max(inside)
        strays = sum(counts[value] for value in outside)
        if strays < _RARE * sum(counts.values()) and not any(high < v <= min(high + 1, 10) for v in outside):
            return inside
        are_far = all(not low - 10 <= v <= high + 10 or (v == -1 and high > 1) for v in outside)
        are_few = len(outside) < len(inside.keys() - {0}) or strays < sum(inside.values()) - inside.get(0, 0)
        if are_far and are_few:
            return inside
    return counts
