"""Stochastic gradient descent on a stream of ratings."""

import numpy as np

from penchant.arrays import Floats, Keys
from penchant.model.vectors import LANES, dot, inlined, kernel, load, peek, splat, store
from trainer.kernels.random import RandomState, below


@kernel
def shuffled(counts: Keys, random: RandomState) -> Keys:
    """Return each index as many times as its count, in random order."""
    order, size = np.empty(counts.sum(), np.int32), 0
    for index in range(len(counts)):
        for _ in range(counts[index]):
            other = below(random, size + 1)
            order[size] = order[other]
            order[other] = index
            size += 1
    return order


@inlined
def descend(
    user_factors: Floats,
    item_factors: Floats,
    users: Keys,
    items: Keys,
    values: Floats,
    user_steps: Floats,
    item_steps: Floats,
    penalty: float,
) -> float:
    """Run one epoch, and return its sum of squared errors.

    e = r - u·v;  u += α (e v - λ u);  v += α (e u - λ v)

    These are DWBMF's equations 3 and 4, with the sign corrected, and ELFM-DEGDO's equation 6.
    Each column has its own step α; a step of zero holds a constant column still.
    """
    width, shrink, loss = user_factors.shape[1], splat(penalty), 0.0
    for n in range(len(values)):
        user, item = peek(users, n) * width, peek(items, n) * width
        error = peek(values, n) - dot(user_factors, user, item_factors, item, width)
        loss += error * error
        e = splat(error)
        for lane in range(0, width, LANES):
            u, v = load(user_factors, user + lane), load(item_factors, item + lane)
            store(user_factors, user + lane, u + load(user_steps, lane) * (e * v - shrink * u))
            store(item_factors, item + lane, v + load(item_steps, lane) * (e * u - shrink * v))
    return loss
