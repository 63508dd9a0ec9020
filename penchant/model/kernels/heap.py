"""The best few of a stream of scored keys. Of two equal scores, the lower key is the better."""

import numpy as np

from penchant.model.kernels.vectors import inlined


@inlined
def reset(scores: np.ndarray, keys: np.ndarray) -> None:
    """Empty a heap. Its worst entry is at index 0, so `scores[0]` is the score to beat."""
    for at in range(len(scores)):
        scores[at], keys[at] = -np.inf, -1


@inlined
def _worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return score < other_score or (score == other_score and key > other_key)


@inlined
def _replace_worst(scores: np.ndarray, keys: np.ndarray, size: int, score: float, key: int) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _worse(scores[child + 1], keys[child + 1], scores[child], keys[child]):
            child += 1
        if not _worse(scores[child], keys[child], score, key):
            break
        scores[at], keys[at], at = scores[child], keys[child], child
    scores[at], keys[at] = score, key


@inlined
def offer(scores: np.ndarray, keys: np.ndarray, score: float, key: int) -> None:
    if _worse(scores[0], keys[0], score, key):
        _replace_worst(scores, keys, len(scores), score, key)


@inlined
def settle(scores: np.ndarray, keys: np.ndarray) -> int:
    """Sort the heap best first, and return how many entries it holds."""
    found = len(scores)
    for last in range(len(scores) - 1, -1, -1):
        score, key = scores[0], keys[0]
        _replace_worst(scores, keys, last, scores[last], keys[last])
        scores[last], keys[last] = score, key
        found -= key < 0
    return found
