"""Compile or load every kernel ahead of its first use: `python -m trainer.warm_up`."""

from penchant.model import warm_up as serving
from penchant.synthetic import generate
from trainer.recipe import Choice, Request
from trainer.training import train
from trainer.workers import open_workers


def warm_up(threads: int) -> None:
    """Train on a few generated ratings. ELFM-DEGDO's two halves use all of training's kernels."""
    request = Request(Choice("elfm-degdo", overrides={"sweeps": "2", "members": "2"}))
    with open_workers(threads) as workers:
        train(generate(40, 30, 500).data, request, None, workers)


if __name__ == "__main__":
    warm_up(1)
    serving.warm_up()
