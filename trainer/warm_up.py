"""Compile or load every kernel ahead of its first use: `python -m penchant.trainer.warm_up`."""

from penchant.model import warm_up as serving
from penchant.synthetic import generate
from penchant.trainer.algorithms.fitting import ALGORITHMS
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def warm_up(threads: int) -> None:
    """Train both ensembles on a few generated ratings."""
    data = generate(40, 30, 500).data
    with open_workers(threads) as workers:
        for algorithm in ALGORITHMS:
            train(
                data,
                TrainingRequest(TrainingOptions(algorithm, overrides={"sweeps": "2", "members": "2"})),
                None,
                workers,
            )


if __name__ == "__main__":
    warm_up(1)
    serving.warm_up()
