"""Inputs for the kernels' tests."""

import numpy as np

WIDTH = 32


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)
