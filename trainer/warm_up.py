"""Compile or load every kernel ahead of its first use: `python -m penchant.trainer.warm_up`."""

from penchant.model import warm_up as serving
from penchant.synthetic import dated, generate
from penchant.trainer.algorithms.fitting import ALGORITHMS
from penchant.trainer.options import Algorithm, TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def warm_up(threads: int) -> None:
    """Train both ensembles on a few generated ratings, and one on enough dated ones for a replay."""
    few, overrides = generate(40, 30, 500).data, {"sweeps": "2", "members": "2"}
    cases = [(few, algorithm) for algorithm in ALGORITHMS] + [
        (dated(generate(300, 60, 4000)).data, Algorithm.DWBMF)
    ]
    with open_workers(threads) as workers:
        for data, algorithm in cases:
            train(data, TrainingRequest(TrainingOptions(algorithm, overrides=overrides)), None, workers)


if __name__ == "__main__":
    warm_up(1)
    serving.warm_up()
