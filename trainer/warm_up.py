"""Compile or load every kernel ahead of its first use: `python -m trainer.warm_up`."""

from penchant.model import warm_up as serving
from penchant.synthetic import generate
from trainer.fitting import ALGORITHMS
from trainer.recipe import Choice, Request
from trainer.training import train
from trainer.workers import open_workers


def warm_up(threads: int) -> None:
    """Train both ensembles on a few generated ratings."""
    data = generate(40, 30, 500).data
    with open_workers(threads) as workers:
        for algorithm in ALGORITHMS:
            train(data, Request(Choice(algorithm, overrides={"sweeps": "2", "members": "2"})), None, workers)


if __name__ == "__main__":
    warm_up(1)
    serving.warm_up()
