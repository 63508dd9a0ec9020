"""The command that measures a way of training on events that it holds back."""

import json
from typing import Annotated

import typer

from penchant.cli.installation import open_installation
from penchant.cli.tables import print_table
from penchant.cli.train import AlgorithmOption, PresetOption, SeedOption, SetOption, options_of
from penchant.phrases import counted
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
    split: Annotated[
        Split,
        typer.Option(help="With time, the newest events are replayed. Auto does that if they are dated."),
    ] = Split.AUTO,
    test_share: Annotated[float, typer.Option(min=0, max=1, help="For a random or a time split.")] = 0.2,
    folds: Annotated[int, typer.Option(min=2, max=100, help="For a k-fold split.")] = 5,
    algorithm: AlgorithmOption = Algorithm.AUTO,
    preset: PresetOption = Preset.DEFAULT,
    seed: SeedOption = 0,
    overrides: SetOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with each round's figures.")] = False,
) -> None:
    """Train on part of the events, and measure on the rest beside simple baselines.

    Nothing is published. No test event reaches training or tuning.
    """
    from penchant.store import feed
    from penchant.store.datasets import load_interactions
    from penchant.trainer.evaluation.replay import choose_cut
    from penchant.trainer.evaluation.splits import split_rounds
    from penchant.trainer.experiment import mean_figures, run_round
    from penchant.trainer.workers import open_workers

    request = TrainingRequest(options_of(algorithm, preset, overrides), seed)
    with open_installation() as (settings, store):
        data, _ = load_interactions(store)
        catalogue = feed.catalogue(store)
    if split is Split.AUTO:
        split = Split.RANDOM if choose_cut(data.picks) is None else Split.TIME
    whole = data if split is Split.TIME else None
    with open_workers(settings.threads, settings.dask_scheduler) as workers, progress_bar() as report:
        rounds, tests = [], []
        for known, test in split_rounds(data, split, test_share, folds, seed):
            rounds.append(run_round(known, test, whole, request, workers, report, catalogue))
            tests.append((len(test.ratings), len(test.seen)))
    figures, ratings = mean_figures(rounds), len(data.ratings)
    if as_json:
        print(json.dumps({"split": split, "ratings": ratings, "mean": figures, "rounds": rounds}, indent=2))
        return
    parts = zip(tests[0], (ratings, len(data.seen)), ("rating", "seen event"), strict=True)
    held_out = " and ".join(f"{count:,} of {counted(total, noun)}" for count, total, noun in parts if count)
    print(f"Held out {held_out}. Split: {split}. Rounds: {len(rounds)}.")
    rows = [
        [name, *(f"{one[key]:.4f}" if key in one else "" for key in _HEADINGS)]
        for name, one in figures.items()
    ]
    print_table(["", *_HEADINGS.values()], rows)
