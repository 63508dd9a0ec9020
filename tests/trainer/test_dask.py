"""Training on a real cluster of processes."""

import operator
import os
import signal
from functools import partial

import pytest
from distributed import Client, LocalCluster

from penchant.errors import PenchantError
from penchant.synthetic import generate
from penchant.trainer.options import TrainingOptions, TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers
from tests.support.models import catalogue_of, dated_events, same_model
from tests.support.servers import wait_for

DATA = generate(200, 100, 4000).data
REQUEST = TrainingRequest(TrainingOptions(overrides={"sweeps": "12", "members": "4"}), seed=3)


@pytest.mark.parametrize("fatal_stage", [None, "Tuning rank", "Fitting"])
def test_a_cluster_gives_the_same_model_even_if_a_worker_dies(fatal_stage):
    data = DATA if fatal_stage else dated_events()
    read_catalogue = partial(catalogue_of, data)
    with open_workers(2) as workers:
        local = train(data, REQUEST, None, workers, read_catalogue=read_catalogue)
    assert local.record["split"] == ("random" if fatal_stage else "time")

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_one(stage, done, total):
            if stage == fatal_stage and done == 1 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        with open_workers(1, cluster.scheduler_address) as workers:
            remote = train(data, REQUEST, None, workers, kill_one, read_catalogue)

    assert bool(victims) == (fatal_stage is None)
    assert remote.record == local.record
    assert same_model(remote.model, local.model)


def test_a_shared_value_outlives_the_worker_with_its_last_copy():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
        open_workers(1, cluster.scheduler_address) as workers,
    ):

        def last_holder():
            # In a pause, the active memory manager does this by itself.
            client.amm.run_once()
            holders = [holder for key, some in client.who_has().items() if "list" in key for holder in some]
            return len(holders) == 1 and holders[0]

        shared = workers.share([3, 4])
        assert workers.submit(sum, shared).result() == 7
        holder = wait_for(last_holder)
        os.kill(
            next(one.pid for one in cluster.workers.values() if one.worker_address == holder), signal.SIGKILL
        )
        running = [workers.submit(operator.getitem, shared, index) for index in (0, 1)]
        assert [one.result() for one in running] == [3, 4]


def test_losing_every_worker_is_a_clear_failure(monkeypatch):
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        victims = [cluster.workers[0]]

        def end_it(stage, done, total):
            if victims and done:
                monkeypatch.setattr("penchant.trainer.workers._WORKER_WAIT_SECONDS", 0.2)
                # The nanny would start a killed worker again.
                cluster.sync(victims.pop().close)

        with (
            pytest.raises(PenchantError, match="lost its"),
            open_workers(1, cluster.scheduler_address) as workers,
        ):
            train(DATA, REQUEST, None, workers, end_it)
