"""The command that measures a way of training on ratings that it holds back."""

import json
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from penchant.cli.installation import open_installation
from penchant.cli.progress import progress_bar
from penchant.cli.tables import print_table
from penchant.cli.train import (
    Algorithm,
    AlgorithmOption,
    Preset,
    PresetOption,
    SeedOption,
    SetOption,
    options_of,
)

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


class Split(StrEnum):
    random = "random"
    k_fold = "k-fold"
    time = "time"


@app.command()
def evaluate(
    split: Annotated[Split, typer.Option(help="With time, the newest ratings are the test.")] = Split.random,
    test_share: Annotated[float, typer.Option(min=0, max=1, help="For a random or a time split.")] = 0.2,
    folds: Annotated[int, typer.Option(min=2, max=100, help="For a k-fold split.")] = 5,
    algorithm: AlgorithmOption = Algorithm.auto,
    preset: PresetOption = Preset.default,
    seed: SeedOption = 0,
    overrides: SetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with each round's figures.")] = False,
) -> None:
    """Train on part of the ratings, and measure on the rest beside simple baselines.

    Nothing is published. No test rating reaches training or tuning.
    """
    from penchant.dataset import Pairs
    from penchant.store.datasets import load_dataset
    from penchant.trainer.evaluation.experiment import mean_figures, run_round
    from penchant.trainer.evaluation.splits import parts_for_testing
    from penchant.trainer.hyperparameters import TrainingRequest
    from penchant.trainer.workers import open_workers

    request = TrainingRequest(options_of(algorithm, preset, overrides), seed)
    with open_installation() as (settings, store):
        data, _ = load_dataset(store, with_times=split is Split.time)
    if split is Split.time:
        # Their times are not loaded, and those from after the cut would give the future away.
        data = replace(data, seen=Pairs(), dismissed=Pairs())
    parts = parts_for_testing(data, split.value, test_share, folds, seed)
    with open_workers(settings.threads, settings.dask_scheduler) as workers, progress_bar() as report:
        rounds = [run_round(data, part, request, workers, report) for part in parts]
    figures = mean_figures(rounds)
    if as_json:
        print(json.dumps({"split": split, "ratings": len(data), "mean": figures, "rounds": rounds}, indent=2))
        return
    print(f"Held out {int(parts[0].sum()):,} of {len(data):,} ratings. Split: {split}. Rounds: {len(parts)}.")
    rows = [
        [name, *(f"{one[key]:.4f}" if key in one else "" for key in _HEADINGS)]
        for name, one in figures.items()
    ]
    print_table(["", *_HEADINGS.values()], rows)
