"""The command that measures a way of training on ratings that it holds back."""

import json
from typing import Annotated

import typer

from penchant.cli.installation import open_installation
from penchant.cli.tables import print_table
from penchant.cli.train import AlgorithmOption, PresetOption, SeedOption, SetOption, options_of
from penchant.progress import progress_bar
from penchant.trainer.options import Algorithm, Preset, Split, TrainingRequest

app = typer.Typer()

_HEADINGS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "ndcg": "NDCG@10",
    "recall": "Recall@10",
    "coverage": "Coverage",
    "own_items_ndcg": "Own-items NDCG",
    "interval_coverage": "In interval",
}


@app.command()
def evaluate(
    split: Annotated[Split, typer.Option(help="With time, the newest ratings are the test.")] = Split.RANDOM,
    test_share: Annotated[float, typer.Option(min=0, max=1, help="For a random or a time split.")] = 0.2,
    folds: Annotated[int, typer.Option(min=2, max=100, help="For a k-fold split.")] = 5,
    algorithm: AlgorithmOption = Algorithm.AUTO,
    preset: PresetOption = Preset.DEFAULT,
    seed: SeedOption = 0,
    overrides: SetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with each round's figures.")] = False,
) -> None:
    """Train on part of the ratings, and measure on the rest beside simple baselines.

    Nothing is published. No test rating reaches training or tuning.
    """
    from penchant.store import feed
    from penchant.store.datasets import load_interactions
    from penchant.trainer.evaluation.splits import split_rounds
    from penchant.trainer.experiment import mean_figures, run_round
    from penchant.trainer.workers import open_workers

    request = TrainingRequest(options_of(algorithm, preset, overrides), seed)
    with open_installation() as (settings, store):
        data, _ = load_interactions(store, with_times=split is Split.TIME)
        catalogue = feed.everything(store).items
    with open_workers(settings.threads, settings.dask_scheduler) as workers, progress_bar() as report:
        rounds, sizes = [], []
        for known, test in split_rounds(data, split, test_share, folds, seed):
            rounds.append(run_round(known, test, request, workers, report, catalogue))
            sizes.append(len(test))
    figures, ratings = mean_figures(rounds), len(data.ratings)
    if as_json:
        print(json.dumps({"split": split, "ratings": ratings, "mean": figures, "rounds": rounds}, indent=2))
        return
    print(f"Held out {sizes[0]:,} of {ratings:,} ratings. Split: {split}. Rounds: {len(rounds)}.")
    rows = [
        [name, *(f"{one[key]:.4f}" if key in one else "" for key in _HEADINGS)]
        for name, one in figures.items()
    ]
    print_table(["", *_HEADINGS.values()], rows)
