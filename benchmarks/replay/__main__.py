"""NDCG@10 of Penchant and its peers at foreseeing what each user does next."""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path

from benchmarks.replay.baselines import Bestsellers, Ease, Trending
from benchmarks.replay.logs import Log
from benchmarks.replay.protocol import GROUPS, WITH_HISTORY, plan_rounds, replay
from benchmarks.replay.sasrec import SasRec
from benchmarks.report import print_header, print_row, rounded


def penchant(log):
    from benchmarks.replay.service import installed

    with installed(log.scale) as contender:
        yield contender


def ease_grid(log):
    for penalty, low_weight in product([100, 300, 1000, 3000], [0, 0.5, 1] if log.scale else [1]):
        yield Ease(penalty, low_weight)


CONTENDERS = {
    "penchant": penchant,
    "bestsellers": lambda log: [Bestsellers()],
    "trending": lambda log: [Trending()],
    "ease": ease_grid,
    "sasrec": lambda log: [SasRec()],
}


def best_rows(results):
    """Yield a row for each name. Each figure is that of its own best setting, which favours the peers."""
    by_name = defaultdict(list)
    for result in results:
        by_name[result.name].append(result)
    for name, grid in by_name.items():
        best = max(grid, key=lambda one: one.ndcg.get(WITH_HISTORY, 0))
        figures = (max(one.ndcg[group] for one in grid) if group in best.ndcg else "" for group in GROUPS)
        yield name, *figures, rounded(best.seconds), best.setting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds a folder for each set: events.csv.gz and items.csv.gz")
    parser.add_argument("--sets", nargs="+", help="names of those folders; by default, all")
    parser.add_argument("--no-ratings", action="store_true", help="keep only the likes, as seen events")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CONTENDERS,
        default=[name for name in CONTENDERS if name != "sasrec"],
        help="by default all but sasrec, which has an environment of its own",
    )
    options = parser.parse_args()
    found = sorted(file.parent.name for file in options.data.glob("*/events.csv.gz"))
    if missing := [name for name in options.sets or found or ["*"] if name not in found]:
        parser.error(f"there is no {options.data / missing[0] / 'events.csv.gz'}")
    print_header("Set", "Contender", *GROUPS, "First training, processor s", "Best setting with a history")
    for name in options.sets or found:
        log = Log.read(options.data / name, with_ratings=not options.no_ratings)
        rounds = plan_rounds(log.events)
        for kind in options.only:
            results = [result for one in CONTENDERS[kind](log) for result in replay(log, rounds, one)]
            for row in best_rows(results):
                print_row(name, *row)


if __name__ == "__main__":
    main()
