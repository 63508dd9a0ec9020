"""Accuracy where there is little evidence: items that nobody chose, and users with hardly any ratings."""

import numpy as np
import pandas as pd

from benchmarks import peers, sets
from benchmarks.report import print_header, print_row
from penchant import Recommender
from penchant.interactions import Interactions
from penchant.scale import Scale
from penchant.trainer.evaluation.validation import baseline_predictions


def fit(data):
    return Recommender.fit(sets.frame(data), progress=False)


def rmse_of(model, test):
    return peers.rmse(model.predict(sets.frame(test)).ratings, test)


def unchosen_items(folder):
    def read(name):
        users, items, values = np.loadtxt(folder / "coat" / name, np.int32, delimiter=",").T
        return Interactions.of(users, items, values, scale=Scale(1, 5), user_count=290, item_count=300)

    chosen, random = read("user.txt"), read("random.txt")
    theirs = peers.rmse(peers.surprise_svd(chosen, random), random)
    print_row("Coat: RMSE on items shown at random", rmse_of(fit(chosen), random), "Surprise's SVD", theirs)


def newcomers(train, test):
    """A tenth of the users are left out of training, and then give their ratings in a random order."""
    rng = np.random.default_rng(0)
    is_new = rng.random(train.user_count) < 0.1
    model, test = fit(train.take(~is_new[train.users])), test.take(is_new[test.users])
    turns = pd.Series(rng.random(len(train))).groupby(train.users).rank().to_numpy()
    for count in (0, 1, 3, 10):
        known = train.take(~is_new[train.users] | (turns <= count))
        for rating in sets.frame(known.take(is_new[known.users])).itertuples(index=False):
            model.rate(*rating)
        biases = peers.rmse(baseline_predictions(known, test)["biases"], test)
        print_row(
            f"MovieLens 1M: RMSE for newcomers with {count} ratings", rmse_of(model, test), "Biases", biases
        )


def main():
    folder = sets.parser(__doc__).parse_args().data
    print_header("Measure", "Penchant", "Beside", "")
    unchosen_items(folder)
    newcomers(*sets.split(sets.load(folder, "ml-1m")))


if __name__ == "__main__":
    main()
