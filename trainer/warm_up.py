"""Compile or load every kernel ahead of its first use: `python -m penchant.trainer.warm_up`."""

from penchant.interactions import Interactions
from penchant.model import warm_up as serving
from penchant.synthetic import dated, generate
from penchant.trainer.algorithms.fitting import ALGORITHMS
from penchant.trainer.options import Algorithm, TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def warm_up(threads: int) -> None:
    """Train both ensembles on a few generated ratings."""
    for algorithm in ALGORITHMS:
        _train(dated(generate(40, 30, 500)).data, algorithm, threads)


def _train(data: Interactions, algorithm: str, threads: int) -> None:
    options = TrainingOptions(algorithm, overrides={"sweeps": "2", "members": "2"})
    with open_workers(threads) as workers:
        train(data, TrainingRequest(options), None, workers)


if __name__ == "__main__":
    warm_up(1)
    # A replay takes enough events that a trainer does not wait for it at each start.
    _train(dated(generate(300, 60, 4000)).data, Algorithm.DWBMF, 1)
    serving.warm_up()
