"""EASE (Steck, 2019): B = I - P / diag(P), with P = (XᵀX + λI)⁻¹."""

import numpy as np
import scipy.linalg

# The inverse is dense, so it has the most popular items only.
_MOST_ITEMS = 5_000


def popular_items(items):
    return np.argsort(-np.bincount(items), kind="stable")[:_MOST_ITEMS]


def weights(inputs, penalty):
    """Return B - I. The identity adds only to a user's own items, which lists leave out."""
    gram = (inputs.T @ inputs).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    inverse = scipy.linalg.inv(gram, overwrite_a=True)
    return np.divide(inverse, -inverse.diagonal(), order="C")
