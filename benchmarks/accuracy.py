"""What `penchant evaluate` says of each public set, and with --peers how other libraries do on its split."""

import json
import tempfile
from pathlib import Path

from benchmarks import peers, sets
from benchmarks.report import print_header, print_row
from penchant.trainer.evaluation.metrics import ListTask
from tests.support.servers import Installation

COLUMNS = {
    "RMSE": ("model", "rmse"),
    "Biases' RMSE": ("biases", "rmse"),
    "NDCG@10": ("model", "ndcg"),
    "Bestsellers' NDCG@10": ("popularity", "ndcg"),
    "In the 80% interval": ("model", "interval_coverage"),
}
RATING_PEERS = {"Surprise's SVD": peers.surprise_svd, "cmfrec": peers.cmfrec_cmf, "myFM": peers.myfm_gibbs}
LIST_PEERS = {"implicit's ALS": peers.implicit_lists, "EASE": peers.ease_lists}


def evaluations(file, seeds, preset):
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder)) as installation:
        installation.run("import", file.absolute())
        for seed in seeds:
            done = installation.run(
                "evaluate", "--split", "random", "--json", "--seed", seed, "--preset", preset
            )
            yield seed, json.loads(done.stdout)["mean"]


def peer_figures(train, test):
    """A list peer tries several settings and keeps its best on the test ratings, which favours it."""
    for predict in RATING_PEERS.values():
        yield peers.rmse(predict(train, test), test)
    task = ListTask.of(train, test, train.user_count)
    for candidates in LIST_PEERS.values():
        yield max(task.metrics(lists)["ndcg"] for lists in candidates(train, task.users))


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(sets.FILES), choices=sets.FILES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--peers", action="store_true", help="takes minutes for each million ratings")
    options = parser.parse_args()
    print_header("Set", "Seed", *COLUMNS)
    for name in options.sets:
        for seed, figures in evaluations(options.data / sets.FILES[name], options.seeds, options.preset):
            print_row(name, seed, *(figures[who][metric] for who, metric in COLUMNS.values()))
    if options.peers:
        headings = [f"{peer}, RMSE" for peer in RATING_PEERS] + [f"{peer}, NDCG@10" for peer in LIST_PEERS]
        print_header("Set", "Seed", *headings)
        for name in options.sets:
            data = sets.load(options.data, name)
            for seed in options.seeds:
                print_row(name, seed, *peer_figures(*sets.split(data, seed=seed)))


if __name__ == "__main__":
    main()
