"""How much each of a person's last events counts.

The last event has the weight 1, and each step back multiplies it by a decay. The n events of one instant,
such as a basket, have no order: they take √n steps together, and share the weight of those steps.
"""

import math

import numpy as np

from penchant.arrays import Floats, Times
from penchant.model.kernels.vectors import inlined, kernel

# The last two or three events, and the last ten or so.
NEAR_DECAY, FAR_DECAY = 0.5, 0.85
LEAST_WEIGHT = 0.01
# Events further back than this count as old. So do more than this many at one instant, which are an import.
WINDOW = 96


@inlined
def instant(size: int, decay: float) -> tuple[float, float]:
    """Return the weight of each event of the last instant, and the instant's factor on all earlier ones."""
    factor = decay if size == 1 else decay ** math.sqrt(size)
    return (1 - factor) / (1 - decay) / size, factor


@kernel
def recency_weights(times: Times, decay: float) -> Floats:
    """Return the weights of the last events of a history, as far back as they count."""
    weights = np.empty(WINDOW, np.float32)
    end, taken, remaining = len(times), 0, 1.0
    while end and remaining >= LEAST_WEIGHT:
        size = 1
        while size < end and taken + size <= WINDOW and times[end - size - 1] == times[end - 1]:
            size += 1
        if taken + size > WINDOW:
            break
        weight, factor = instant(size, decay)
        for n in range(taken, taken + size):
            weights[WINDOW - 1 - n] = remaining * weight
        end, taken, remaining = end - size, taken + size, remaining * factor
    return weights[WINDOW - taken :]
