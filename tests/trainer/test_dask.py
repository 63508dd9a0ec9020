"""Training on a real cluster of processes."""

import os
import signal

import pytest
from distributed import LocalCluster

from penchant.errors import PenchantError
from penchant.synthetic import generate
from tests.support.models import same_model
from trainer.recipe import Choice, Request
from trainer.training import train
from trainer.workers import open_workers

DATA = generate(200, 100, 4000).data
REQUEST = Request(Choice(overrides={"sweeps": "12", "members": "4"}), seed=3)


@pytest.mark.parametrize("fatal_stage", [None, "Tuning rank", "Fitting"])
def test_a_cluster_gives_the_same_model_even_if_a_worker_dies(fatal_stage):
    with open_workers(2) as workers:
        local = train(DATA, REQUEST, None, workers)

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(stage, done, total):
            if stage == fatal_stage and done == 1 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with open_workers(1, cluster.scheduler_address) as workers:
            remote = train(DATA, REQUEST, None, workers, kill_one)

    assert bool(victims) == (fatal_stage is None)
    assert remote.record == local.record
    assert same_model(remote.model, local.model)


def test_losing_every_worker_is_a_clear_failure():
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_it(stage, done, total):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with (
            pytest.raises(PenchantError, match="lost its"),
            open_workers(1, cluster.scheduler_address) as workers,
        ):
            train(DATA, REQUEST, None, workers, kill_it)
