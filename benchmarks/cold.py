"""Accuracy where there is little evidence: items that nobody chose, and users with hardly any ratings."""

from dataclasses import replace

import numpy as np

from benchmarks import peers, sets
from benchmarks.report import print_header, print_row
from penchant.interactions import Interactions
from penchant.model.fold_in import fold_in
from penchant.model.histories import UserHistories
from penchant.scale import Scale
from penchant.trainer.evaluation.metrics import errors_of, rating_metrics
from penchant.trainer.evaluation.validation import evaluate_model
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers


def fit(data):
    with open_workers(2) as workers:
        return train(data, TrainingRequest(), None, workers).model


def folded(model, data):
    """Give the model every user's ratings in `data`, as the service does between trainings."""
    histories = UserHistories.of(data)
    users = fold_in(model.ensemble, model.prior, histories.rated.offsets, data.items, data.values)
    return replace(model, users=users, histories=histories)


def unchosen_items(folder):
    def read(name):
        users, items, values = np.loadtxt(folder / "coat" / name, np.int32, delimiter=",").T
        return Interactions.of(users, items, values, scale=Scale(1, 5), user_count=290, item_count=300)

    chosen, random = read("user.txt"), read("random.txt")
    ours = rating_metrics(errors_of(fit(chosen), random))["rmse"]
    theirs = peers.rmse(peers.surprise_svd(chosen, random), random)
    print_row("Coat: RMSE on items shown at random", ours, "Surprise SVD", theirs)


def newcomers(known, test):
    random = np.random.default_rng(0)
    is_new = random.random(known.user_count) < 0.1
    model, theirs = fit(known.take(~is_new[known.users])), test.take(is_new[test.users])
    places = np.empty(len(known), int)
    starts = UserHistories.of(known).rated.offsets[known.users]
    places[np.lexsort((random.random(len(known)), known.users))] = np.arange(len(known)) - starts
    for count in (0, 1, 3, 10):
        first = known.take(~is_new[known.users] | (places < count))
        figures = evaluate_model(folded(model, first), first, theirs, 0).figures
        label = f"MovieLens 1M: RMSE for newcomers with {count} ratings"
        print_row(label, figures["model"]["rmse"], "Biases", figures["biases"]["rmse"])


def main():
    folder = sets.parser(__doc__).parse_args().data
    print_header("Measure", "Penchant", "Beside", "")
    unchosen_items(folder)
    newcomers(*sets.split(sets.load(folder, "ml-1m")))


if __name__ == "__main__":
    main()
