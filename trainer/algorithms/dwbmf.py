"""DWBMF: dynamic-weighted bagging matrix factorisation (He, Zou and Yu, 2019).

Algorithm 1: draw G samples, count each one's ratings by user and by item, and fit a matrix
factorisation to each. Equation 9 weighs the members by those counts when a prediction is made:
see `penchant.model.ensemble.member_weight`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from penchant.arrays import Floats
from penchant.trainer.algorithms.bayesian import fit_bayesian
from penchant.trainer.algorithms.kernels.random import draw_counts, one_of_each, random_state
from penchant.trainer.algorithms.kernels.sampling import sample_rows
from penchant.trainer.algorithms.member import Member, fit_plain
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters


def covering_draw(sample: Sample, size: float, random: np.random.Generator) -> Sample:
    """Draw one rating of every user and of every item, then more with replacement (section 2.2).

    The draw has `size` times as many ratings as the data. A size of 0 takes each rating once.
    """
    if size == 0:
        return sample
    state = random_state(random)
    axes = (sample.users, sample.user_keys), (sample.items, sample.item_keys)
    covering = np.concatenate([one_of_each(rows, len(keys), state) for rows, keys in axes])
    rest = max(round(size * len(sample)) - len(covering), 0)
    counts = draw_counts(len(sample), rest, random)
    np.add.at(counts, covering, 1)
    return replace(sample, counts=counts)


def fit_member(
    samples: Sequence[Sample], params: Hyperparameters, index: int, random: np.random.Generator
) -> list[Member]:
    """Fit one member to a draw from each of the samples (steps 1, 2 and 4 to 10). All are alike."""
    draws = [covering_draw(sample, params.draw, random) for sample in samples]
    if params.bayesian:
        return fit_bayesian(draws, params, sample_rows, random)
    return [fit_plain(draw, params, random) for draw in draws]


def shares(members: Sequence[Member]) -> Floats:
    """No member is preferred but through its counts."""
    return np.full(len(members), 1 / len(members), np.float32)
