"""Training speed on MovieLens 1M beside the peers, in one run."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np

from benchmarks import peers, sets
from benchmarks.report import print_header, print_row
from benchmarks.speed.timing import time_call
from penchant.model.kernels.vectors import aligned_zeros
from penchant.model.query import Query
from penchant.trainer.algorithms.fitting import TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.kernels.sgd import descend
from penchant.trainer.algorithms.list_model import fit_list_model
from penchant.trainer.evaluation.metrics import errors_of, rating_metrics
from penchant.trainer.hyperparameters import Hyperparameters
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import Previous, train
from penchant.trainer.workers import open_workers
from tests.support.servers import Installation

RANK, STEP, PENALTY, EPOCHS = 45, 0.01, 0.1, 80


def compare(what, ours, peer, theirs, unit="s"):
    print_row(what, f"{ours:.3g} {unit}", peer, f"{theirs:.3g} {unit}", f"{theirs / ours:.1f}x")


@numba.njit(fastmath=True)
def plain_epoch(p, q, users, items, values, step, penalty):
    for n in range(len(values)):
        u, v, error = p[users[n]], q[items[n]], values[n]
        for k in range(len(u)):
            error -= u[k] * v[k]
        for k in range(len(u)):
            u[k], v[k] = (
                u[k] + step * (error * v[k] - penalty * u[k]),
                v[k] + step * (error * u[k] - penalty * v[k]),
            )


def sgd(data, installation):
    import surprise

    random = np.random.default_rng(0)
    order = random.permutation(len(data))
    stream = data.users[order], data.items[order], data.values[order]
    plain = [
        0.1 * random.standard_normal((count, RANK), np.float32)
        for count in (data.user_count, data.item_count)
    ]
    padded = [aligned_zeros(len(rows), 48) for rows in plain]
    for rows, start in zip(padded, plain, strict=True):
        rows[:, :RANK] = start
    each = 1e9 / len(data)
    ours = time_call(lambda: descend(*padded, *stream, STEP, PENALTY, False), 30)[0]
    loop = time_call(lambda: plain_epoch(*plain, *stream, np.float32(STEP), np.float32(PENALTY)), 30)[0]
    svd = surprise.SVD(RANK, EPOCHS, biased=False, lr_all=STEP, reg_all=PENALTY)
    trainset = peers.surprise_trainset(data)
    theirs = time_call(lambda: svd.fit(trainset))[0]
    compare("One SGD update, rank 45", ours * each, "Surprise", theirs / EPOCHS * each, "ns")
    compare("One SGD update, rank 45", ours * each, "a plain numba loop", loop * each, "ns")
    command = time_call(lambda: installation.run("train", "--algorithm", "dwbmf", "--preset", "paper"), 2)[0]
    compare("`train --algorithm dwbmf --preset paper`", command, "Surprise, one model", theirs)


def against_myfm(known, test, installation):
    first, again = (
        time_call(lambda: installation.run("train"))[0],
        time_call(lambda: installation.run("train"), 2)[0],
    )
    theirs, predicted = time_call(lambda: peers.myfm_gibbs(known, test))
    compare("The first `train`, with tuning", first, f"myFM (RMSE {peers.rmse(predicted, test):.4f})", theirs)
    compare("A later `train`", again, "myFM", theirs)


def in_process(known, test):
    def fit(threads, previous):
        with open_workers(threads) as workers:
            return train(known, TrainingRequest(), previous, workers)

    first = fit(2, None)
    previous = Previous(first.model, first.record)
    two, one = (time_call(lambda threads=threads: fit(threads, previous), 3)[0] for threads in (2, 1))
    compare("A retraining on two threads", two, "one thread", one)

    theirs, predicted = time_call(lambda: peers.cmfrec_cmf(known, test), 3)
    target = peers.rmse(predicted, test)
    for sweeps in range(2, 40):
        ours, reached = rating_fit(known, test, sweeps)
        if reached <= target:
            compare(f"Fitting to RMSE {target:.4f} ({sweeps} sweeps), two threads", ours, "cmfrec", theirs)
            break

    users, allowed = np.arange(known.user_count, dtype=np.int32), np.ones(known.item_count, bool)
    als, rated = peers.implicit_als(known), peers.matrix(known)

    def lists(part):
        return first.model.recommend_many(first.model.scorer(), part, Query(10, allowed))

    with ThreadPoolExecutor(2) as pool:
        ours = time_call(lambda: list(pool.map(lists, np.array_split(users, 16))), 3)[0]
    compare("Top 10 for every user", ours, "implicit", time_call(lambda: als.recommend(users, rated), 3)[0])


def rating_fit(known, test, sweeps):
    """Time the rating model alone, as that is all that cmfrec fits."""
    hyperparameters = Hyperparameters(rank=14, sweeps=sweeps, epochs=5, draw=0, head=1, links=1)
    lists = fit_list_model(known, hyperparameters)

    def fit():
        training_set = TrainingSet.of(known, np.zeros(len(known), bool), bayesian=True)
        with open_workers(2) as workers:
            running = [
                workers.submit(fit_member, training_set, [True], hyperparameters, 0, index)
                for index in range(2)
            ]
            return assemble(
                known, training_set.sample, [one.result()[0] for one in running], lists, hyperparameters
            )

    seconds, model = time_call(fit, 3)
    return seconds, rating_metrics(errors_of(model, test))["rmse"]


def measure(folder):
    known, test = sets.split(sets.load(folder, "ml-1m"))
    print_header("Job", "Penchant", "Peer", "Its time", "Ratio")
    in_process(known, test)
    with tempfile.TemporaryDirectory() as scratch, Installation(Path(scratch)) as installation:
        installation.run("import", sets.write_csv(known, Path(scratch) / "ratings.csv"))
        sgd(known, installation)
        against_myfm(known, test, installation)
