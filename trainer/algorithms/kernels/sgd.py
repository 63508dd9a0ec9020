"""Stochastic gradient descent on a stream of ratings."""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.kernels.vectors import LANES, dot, inlined, load, peek, poke, prefetch, splat, store

# Rows are asked for this many ratings before they are needed.
_AHEAD = 6


@inlined
def descend(
    user_factors: Floats,
    item_factors: Floats,
    users: Keys,
    items: Keys,
    values: Floats,
    step: float,
    penalty: float,
    biased: bool,
) -> float:
    """Run one epoch, and return its sum of squared errors.

    e = r - u·v;  u += α (e v - λ u);  v += α (e u - λ v)

    These are DWBMF's equations 3 and 4, with the sign corrected, and ELFM-DEGDO's equation 6.
    With `biased`, the users' column 0 and the items' column 1 stay at 1.
    """
    width, keep, alpha, loss = user_factors.shape[1], splat(1 - step * penalty), np.float32(step), 0.0
    for n in range(len(values)):
        user, item = peek(users, n) * width, peek(items, n) * width
        later = min(n + _AHEAD, len(values) - 1)
        later_user, later_item = peek(users, later) * width, peek(items, later) * width
        error = peek(values, n) - dot(user_factors, user, item_factors, item, width)
        loss += error * error
        scaled_error = splat(alpha * error)
        for lane in range(0, width, LANES):
            prefetch(user_factors, later_user + lane)
            prefetch(item_factors, later_item + lane)
            u, v = load(user_factors, user + lane), load(item_factors, item + lane)
            store(user_factors, user + lane, keep * u + scaled_error * v)
            store(item_factors, item + lane, keep * v + scaled_error * u)
        if biased:
            poke(user_factors, user, 1.0)
            poke(item_factors, item + 1, 1.0)
    return loss
