"""Differential evolution of each row (ELFM-DEGDO, equations 7 to 11).

A population evolves in the coordinates of `whiten`, where a row's loss is its squared distance from
a point. Trials are linear in their parents, so they are the same in any coordinates, and there a
loss costs one pass over the row.
"""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats
from penchant.model.kernels.quadratic import CHUNK, whiten
from penchant.model.kernels.vectors import LANES, copy, dot, inlined, kernel, load, splat, store, total
from penchant.trainer.algorithms.kernels.random import RandomState, below, uniform
from penchant.trainer.algorithms.kernels.rows import RowRegressions, build_quadratic, finish_row, measure_row

_LEAST_F, _MOST_F = 0.1, 1.0
_REDRAW, _GOLDEN_SECTION, _HILL_CLIMB = 0.1, 0.03, 0.07  # τ1, τ2 and τ3 of equation 11
_GOLDEN_SECTION_BUDGET, _HILL_CLIMB_BUDGET = 8, 20
_GOLDEN = (5**0.5 - 1) / 2


class Evolution(NamedTuple):
    population: int  # at least 4
    generations: int
    descent: float  # the population starts this share of a Newton step from the current row,
    scatter: float  # and this far apart, in whitened coordinates


class Parents(NamedTuple):
    """Where the target and three other individuals start in the population, and the crossover's K."""

    target: int
    first: int
    second: int
    third: int
    k: float


@inlined
def trial_loss(trial: Floats, population: Floats, optimum: Floats, parents: Parents, f: float) -> float:
    """Write trial = (1 - K) x + K x1 + K F (x2 - x3), which is equation 9, and return its loss."""
    squares = splat(0.0)
    for lane in range(0, len(trial), LANES):
        difference = load(population, parents.second + lane) - load(population, parents.third + lane)
        mutant = load(population, parents.first + lane) + splat(f) * difference  # equation 7
        x = load(population, parents.target + lane)
        crossed = x + splat(parents.k) * (mutant - x)  # equation 8
        store(trial, lane, crossed)
        miss = crossed - load(optimum, lane)
        squares += miss * miss
    return total(squares)  # type: ignore[no-any-return]


@inlined
def golden_section(trial: Floats, population: Floats, optimum: Floats, parents: Parents) -> float:
    low, high = _LEAST_F, _MOST_F
    for _ in range(_GOLDEN_SECTION_BUDGET // 2):
        left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
        left_loss = trial_loss(trial, population, optimum, parents, left)
        if left_loss < trial_loss(trial, population, optimum, parents, right):
            high = right
        else:
            low = left
    return (low + high) / 2


@inlined
def hill_climb(trial: Floats, population: Floats, optimum: Floats, parents: Parents, f: float) -> float:
    step, least = 0.5, trial_loss(trial, population, optimum, parents, f)
    for _ in range(_HILL_CLIMB_BUDGET // 2):
        start = f
        for tried in (max(start - step, _LEAST_F), min(start + step, _MOST_F)):
            loss = trial_loss(trial, population, optimum, parents, tried)
            if loss < least:
                f, least = tried, loss
        if f == start:
            step /= 2
    return f


@inlined
def _choose_parents(target: int, size: int, width: int, random: RandomState) -> Parents:
    first = second = third = target
    while first == target:
        first = below(random, size)
    while second in (target, first):
        second = below(random, size)
    while third in (target, first, second):
        third = below(random, size)
    return Parents(target * width, first * width, second * width, third * width, uniform(random))


@kernel
def evolve(population: Floats, optimum: Floats, generations: int, random: RandomState) -> int:
    """Evolve the population in place, and return the index of its best individual.

    A trial replaces its target unless its loss is higher (equation 10), and keeps the F that made it.
    """
    size, width = population.shape
    trial, losses, factors, best = np.empty(width, np.float32), np.empty(size), np.empty(size), 0
    for n in range(size):
        itself = Parents(n * width, 0, 0, 0, np.float32(0))  # type: ignore[arg-type]
        losses[n], factors[n] = trial_loss(trial, population, optimum, itself, 0.0), uniform(random)
        best = n if losses[n] < losses[best] else best
    for _ in range(generations):
        for n in range(size):
            parents, f = _choose_parents(n, size, width, random), factors[n]
            search = uniform(random) if n == best else 1.0
            if search < _GOLDEN_SECTION:
                f = golden_section(trial, population, optimum, parents)
            elif search < _HILL_CLIMB:
                f = hill_climb(trial, population, optimum, parents, f)
            elif uniform(random) < _REDRAW:
                f = _LEAST_F + (_MOST_F - _LEAST_F) * uniform(random)
            loss = trial_loss(trial, population, optimum, parents, f)
            if loss <= losses[n]:
                copy(population, n * width, trial, 0, width)
                losses[n], factors[n] = loss, f
                best = n if loss < losses[best] else best
    return best


@kernel
def evolve_rows(
    factors: Floats,
    regressions: RowRegressions,
    noise_scales: Floats,
    normals: Floats,
    random: RandomState,
    evolution: Evolution,
) -> None:
    """Replace each row by the best of a population around it, plus noise as in `sample_rows`."""
    width, free = factors.shape[1], regressions.free
    quadratic, weights = np.empty((width + 1, width), np.float32), np.empty(CHUNK, np.float32)
    population, optimum = np.empty((evolution.population, width), np.float32), np.empty(width, np.float32)
    for row in range(len(factors)):
        build_quadratic(quadratic, weights, regressions, row)
        whiten(quadratic, optimum, 0)
        for pivot in range(width):
            first = pivot // LANES * LANES
            here = dot(quadratic, pivot * width + first, factors, row * width + first, width - first)
            here /= np.sqrt(quadratic[pivot, pivot])
            share = evolution.descent if free[pivot] else 1.0
            population[0, pivot] = here + share * (optimum[pivot] - here)
        for n in range(1, evolution.population):
            at = below(random, len(normals) - width)
            for lane in range(0, width, LANES):
                noise = splat(evolution.scatter) * load(free, lane) * load(normals, at + lane)
                store(population, n * width + lane, load(population, lane) + noise)
        best = evolve(population, optimum, evolution.generations, random)
        copy(factors, row * width, population, best * width, width)
        finish_row(quadratic, factors, regressions, row, noise_scales[row], normals, random)
        measure_row(factors, regressions, row)
