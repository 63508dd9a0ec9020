"""ELFM-DEGDO: a latent factor model by gradient descent, another by differential evolution, and their mix.

Even members are the gradient half (equation 6), and odd ones the evolved half (equations 7 to 11,
in `kernels.evolution`). Evolving whole matrices learns nothing, but with one matrix fixed the
loss of equation 3 is a sum over rows, so each row has a population of its own and the matrices alternate.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from penchant.arrays import Floats
from penchant.trainer.algorithms.bayesian import RowStep, fit_bayesian
from penchant.trainer.algorithms.kernels.evolution import Evolution, evolve_rows
from penchant.trainer.algorithms.kernels.random import random_state
from penchant.trainer.algorithms.kernels.rows import RowRegressions
from penchant.trainer.algorithms.kernels.sampling import sample_rows
from penchant.trainer.algorithms.member import PINNED, Member, fit_plain, initial_factors, plain_member
from penchant.trainer.algorithms.sample import Sample
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.workers import stop_if_abandoned

_ETA = 1.0  # η of equation 14


def fit_member(
    samples: Sequence[Sample], params: Hyperparameters, index: int, random: np.random.Generator
) -> list[Member]:
    evolved = index % 2 == 1
    if params.bayesian:
        return fit_bayesian(samples, params, _evolution_step(params) if evolved else sample_rows, random)
    return [(_fit_by_evolution if evolved else fit_plain)(sample, params, random) for sample in samples]


def shares(members: Sequence[Member]) -> Floats:
    """Return the self-adaptive weights (equations 12 to 14).

    C is a half's share of the training loss summed over iterations, and β = exp(-ηC) / Σ exp(-ηC).
    The halves may differ in their number of iterations, so each one's mean loss stands for its sum.
    """
    halves = np.array([np.mean([np.mean(member.losses) for member in members[half::2]]) for half in (0, 1)])
    beta = np.exp(-_ETA * halves / max(halves.sum(), 1e-12))
    pairs = len(members) // 2
    return np.tile(beta / beta.sum() / pairs, pairs).astype(np.float32)


def _evolution_step(params: Hyperparameters) -> RowStep:
    evolution = Evolution(params.population, params.generations, float(params.descent), float(params.scatter))
    return partial(evolve_rows, evolution=evolution)


def _fit_by_evolution(sample: Sample, params: Hyperparameters, random: np.random.Generator) -> Member:
    """Minimise equation 3, whose penalty counts once for each row."""
    users, items = initial_factors(sample, params, random)
    # Evolution takes small steps, so the rows start where they predict the mean rating.
    level = np.sqrt(max(float(sample.values.mean()), 0) / params.rank)
    by_user, by_item = sample.grouped()
    steps = []
    for own, ratings, other in ((users, by_user, items), (items, by_item, users)):
        own.rows[:] += np.float32(level) * own.free
        precision = np.diag(np.where(own.free > 0, params.row_penalty, PINNED).astype(np.float32))
        precision_weights, scales = np.ones(len(other.rows), np.float32), np.ones(len(own.rows), np.float32)
        means, errors = np.zeros_like(own.rows), np.empty_like(scales)
        steps.append(
            (
                own,
                RowRegressions(
                    ratings, other.rows, precision_weights, scales, means, precision, own.free, errors
                ),
            )
        )
    step, normals, state = (
        _evolution_step(params),
        random.standard_normal(1 << 16, np.float32),
        random_state(random),
    )
    losses = []
    for _ in range(params.sweeps):
        stop_if_abandoned()
        for own, regressions in steps:
            step(own.rows, regressions, np.zeros_like(regressions.scales), normals, state)
        losses.append(float(regressions.errors.sum()) / len(sample))  # equation 12
    return plain_member(sample, users, items, losses, params.row_penalty, 0.0)
