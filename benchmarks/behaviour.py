"""Accuracy where a plain split does not look: unchosen items, new users, one more rating, and neighbours."""

from dataclasses import replace

import numpy as np
from sqlalchemy import select

from benchmarks import peers, sets
from penchant.dataset import Dataset
from penchant.model.fold_in import fold_in
from penchant.model.shelves import shelve
from penchant.scale import Scale
from penchant.store import tables
from penchant.store.datasets import load_dataset
from trainer.evaluation import evaluate
from trainer.metrics import errors_of, rating_metrics
from trainer.recipe import Request
from trainer.training import train
from trainer.workers import open_workers


def fit(data):
    with open_workers(2) as workers:
        return train(data, Request(), None, workers).model


def rmse(model, test):
    return rating_metrics(errors_of(model, test))["rmse"]


def folded(model, data):
    """Give the model every user's ratings in `data`, as the service does between trainings."""
    shelves = shelve(data)
    users = fold_in(model.ensemble, model.prior, shelves.rated.offsets, data.items, data.values)
    return replace(model, users=users, shelves=shelves)


def unchosen_items(folder):
    def read(name):
        users, items, values = np.loadtxt(folder / "coat" / name, np.int32, delimiter=",").T
        order = np.lexsort((items, users))
        return Dataset(users[order], items[order], values[order].astype(np.float32), 290, 300, Scale(1, 5))

    chosen, random = read("user.txt"), read("random.txt")
    theirs = peers.rmse(peers.surprise_svd(chosen, random), random)
    sets.print_row("Coat: RMSE on items shown at random", rmse(fit(chosen), random), "Surprise SVD", theirs)


def new_users(known, test, model):
    random = np.random.default_rng(0)
    newcomers = random.random(known.user_count) < 0.1
    without, theirs = fit(known.take(~newcomers[known.users])), test.take(newcomers[test.users])
    ours, full = (
        evaluate(one, known, theirs, 6500).figures["model"] for one in (folded(without, known), model)
    )
    for metric in ("rmse", "ndcg"):
        sets.print_row(
            f"New users, folded in: {metric.upper()}", ours[metric], "A full retraining", full[metric]
        )

    places = np.empty(len(known), int)
    places[np.lexsort((random.random(len(known)), known.users))] = (
        np.arange(len(known)) - model.shelves.rated.offsets[known.users]
    )
    for count in (0, 1, 3, 10):
        first = known.take(~newcomers[known.users] | (places < count))
        figures = evaluate(folded(without, first), first, theirs, 0).figures
        sets.print_row(
            f"New users with {count} ratings: RMSE",
            figures["model"]["rmse"],
            "Biases",
            figures["biases"]["rmse"],
        )


def one_more_rating(data, known, test, model):
    order = np.random.default_rng(0).permutation(len(test))
    extra = np.zeros(len(test), bool)
    extra[order[np.unique(test.users[order], return_index=True)[1]]] = True

    def pairs(part):
        return part.users.astype(np.int64) * data.item_count + part.items

    more, rest = data.take(~np.isin(pairs(data), pairs(test.take(~extra)))), test.take(~extra)
    sets.print_row(
        "One more rating each: RMSE", rmse(folded(model, more), rest), "As trained", rmse(model, rest)
    )


def neighbours(folder, data, item_keys):
    genres = {}
    for line in (folder / "ml-1m/movies.dat").read_text("latin-1").splitlines():
        item, _, names = line.split("::")
        if item in item_keys:
            genres[item_keys[item]] = set(names.split("|"))
    model, als = fit(data), peers.implicit_als(data)
    # Items with fewer than ten neighbours get the rest from the catalogue, which is withheld here.
    items = [item for item in genres if len(model.similar(item).items) >= 10]

    def shared(similar):
        return float(np.mean([[bool(genres[item] & genres[one]) for one in similar(item)] for item in items]))

    ours = shared(lambda item: model.similar(item).items[:10])
    theirs = shared(lambda item: als.similar_items(item, N=10, filter_items=[item])[0])
    sets.print_row(
        f"Ten neighbours of {len(items):,} items: share with a genre in common", ours, "implicit", theirs
    )


def main():
    folder = sets.parser(__doc__).parse_args().data
    sets.print_header("Measure", "Penchant", "Beside", "")
    unchosen_items(folder)
    with sets.imported(folder / sets.FILES["ml-1m"]) as store, store.connect() as connection:
        data = load_dataset(store)[0]
        item_keys = dict(connection.execute(select(tables.items.c.id, tables.items.c.key)).all())
    known, test = sets.split(data)
    model = fit(known)
    new_users(known, test, model)
    one_more_rating(data, known, test, model)
    neighbours(folder, data, item_keys)


if __name__ == "__main__":
    main()
