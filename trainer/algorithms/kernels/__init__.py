"""The numba loops of training. They see only arrays, and take their random state explicitly."""
