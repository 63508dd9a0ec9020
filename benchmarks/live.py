"""How good the answers are that need no retraining, and `/similar`, on MovieLens 1M through a real server.

    python -m benchmarks.live DATA_FOLDER

DATA_FOLDER holds ml-1m/ratings.csv and ml-1m/movies.dat. The comparison of neighbours needs `implicit`.
"""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.report import print_header, print_row
from benchmarks.sets import FILES, parser
from penchant.interactions import Interactions
from penchant.scale import Scale
from penchant.trainer.evaluation.metrics import TOP, ListTask, rating_metrics
from tests.support.client import Client, ids_of
from tests.support.servers import Installation, wait_for

BATCH = 10_000


def interactions(rows):
    return Interactions.of(*rows.T, scale=Scale(1, 5))


@contextmanager
def trained_on(ratings):
    with tempfile.TemporaryDirectory() as scratch, Installation(Path(scratch)) as installation:
        file = Path(scratch) / "ratings.csv"
        np.savetxt(file, ratings, "%d", ",", header="user,item,rating", comments="")
        installation.run("import", file)
        installation.run("train")
        with Client(installation.serve("--no-trainer").url, installation.key) as api:
            yield installation, api


def batches(ratings):
    return [ratings[start : start + BATCH].tolist() for start in range(0, len(ratings), BATCH)]


def quality(api, train, test):
    """Return the server's RMSE and NDCG@10 on the test ratings."""
    predicted = []
    for batch in batches(test):
        pairs = [{"user": user, "item": item} for user, item, _ in batch]
        predicted += [one["rating"] for one in api.post("predict", body={"pairs": pairs})["predictions"]]
    task = ListTask.of(interactions(train), interactions(test), len(test))
    lists = task.lists(lambda user: list(map(int, api.recommend(user))))
    return rating_metrics(predicted - test[:, 2])["rmse"], task.metrics(lists)["ndcg"]


def compare(title, **sides):
    print_header(title, "RMSE", "NDCG@10")
    for name, figures in sides.items():
        print_row(name.replace("_", " "), *figures)
    first, second = np.array(list(sides.values()))
    print_row("difference", *(f"{change:+.2%}" for change in second / first - 1))


def measure_fold_in(ratings):
    random = np.random.default_rng(0)
    ratings = random.permutation(ratings)
    test, train = np.split(ratings, [len(ratings) // 5])
    users, firsts = np.unique(train[:, 0], return_index=True)
    newcomers = random.choice(users, len(users) // 10, replace=False)
    is_new, is_new_in_test = np.isin(train[:, 0], newcomers), np.isin(test[:, 0], newcomers)
    is_one_more = np.isin(np.arange(len(train)), firsts) & ~is_new

    with trained_on(train[~is_new & ~is_one_more]) as (installation, api):
        trained = quality(api, train, test[~is_new_in_test])
        for batch in batches(train[is_new | is_one_more]):
            api.rate_all(batch)
        refolded, folded_in = (
            quality(api, train, test[~is_new_in_test]),
            quality(api, train, test[is_new_in_test]),
        )
        installation.run("train")
        wait_for(lambda: api.version() == 2)
        retrained = quality(api, train, test[is_new_in_test])
    compare("A tenth of the users, left out of training", full_retraining=retrained, folded_in=folded_in)
    compare("The other users, after one more rating each", trained_factors=trained, folded_in=refolded)


def measure_similar(ratings, movies):
    from implicit.als import AlternatingLeastSquares

    lines = (line.split("::") for line in movies.read_text("latin-1").splitlines())
    genres = {int(item): set(names.split("|")) for item, _, names in lines}
    items, columns = np.unique(ratings[:, 1], return_inverse=True)
    with trained_on(ratings) as (_, api):
        neighbours = {"Penchant": [list(map(int, ids_of(api.get("similar", item)))) for item in items]}
    data = interactions(np.column_stack([ratings[:, 0], columns, ratings[:, 2]]))
    default = AlternatingLeastSquares(random_state=0)
    default.fit(peers.matrix(data), show_progress=False)
    for name, model in {"implicit, default": default, "implicit, tuned": peers.implicit_als(data)}.items():
        found = items[model.similar_items(np.arange(len(items)), N=TOP + 1)[0]]
        neighbours[name] = [row[row != item][:TOP] for item, row in zip(items, found, strict=True)]
    print_header(f"{TOP} neighbours of every item, with the catalogue withheld", "Share with a common genre")
    for name, lists in neighbours.items():
        shared = [
            bool(genres[item] & genres[other])
            for item, row in zip(items, lists, strict=True)
            for other in row
        ]
        print_row(name, np.mean(shared))


def main():
    file = parser(__doc__).parse_args().data / FILES["ml-1m"]
    ratings = np.loadtxt(file, delimiter=",", skiprows=1, usecols=(0, 1, 2)).astype(int)
    measure_fold_in(ratings)
    measure_similar(ratings, file.with_name("movies.dat"))


if __name__ == "__main__":
    main()
