"""The commands that fit a model and publish it."""

from typing import Annotated

import typer

from penchant.cli.installation import open_installation
from penchant.errors import PenchantError
from penchant.progress import progress_bar
from penchant.trainer.options import Algorithm, Preset, Split, TrainingOptions, TrainingRequest

app = typer.Typer()

AlgorithmOption = Annotated[Algorithm, typer.Option(help="The ensemble. With auto, tuning chooses.")]
PresetOption = Annotated[
    Preset,
    typer.Option(help="paper: as published. best: up to ten times as long, for a little more accuracy."),
]
SeedOption = Annotated[int, typer.Option(min=0, help="The same seed and data give the same result.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Fix a hyperparameter, such as rank=62. Repeatable."),
]


@app.command()
def train(
    algorithm: AlgorithmOption = Algorithm.AUTO,
    preset: PresetOption = Preset.DEFAULT,
    seed: SeedOption = 0,
    overrides: SetOption = None,
) -> None:
    """Fit a model to the stored events, publish it and activate it.

    The first training also searches for settings. The background trainer keeps the choices made here.
    """
    _publish(TrainingRequest(options_of(algorithm, preset, overrides), seed))


@app.command()
def tune(
    algorithm: AlgorithmOption = Algorithm.AUTO, seed: SeedOption = 0, overrides: SetOption = None
) -> None:
    """Search for settings, for longer than `train` does, and publish a model with them.

    Later trainings reuse the settings until the data has doubled or drifted.
    """
    _publish(TrainingRequest(options_of(algorithm, Preset.DEFAULT, overrides), seed, search=True))


def options_of(algorithm: Algorithm, preset: Preset, overrides: list[str] | None) -> TrainingOptions:
    values = {}
    for override in overrides or ():
        name, equals, value = override.partition("=")
        if not equals:
            raise PenchantError(f"--set takes NAME=VALUE, such as rank=62, and got {override!r}.")
        values[name.strip().replace("-", "_")] = value.strip()
    return TrainingOptions(algorithm.value, preset.value, values)


def _publish(request: TrainingRequest) -> None:
    from penchant.trainer.background.job import train_once

    with open_installation() as (settings, store), progress_bar() as report:
        published = train_once(store, settings, request, report)
    record = published.version.record
    print(published)
    shown = dict.fromkeys(
        ["algorithm", "members", "rank", *record["tuning"]["found"], *record["choice"]["overrides"]]
    )
    print("Settings:", ", ".join(f"{name}={record['settings'][name]}" for name in shown))
    metrics, is_replay = record["metrics"], record["split"] == Split.TIME
    for label, key, rivals in (("RMSE", "rmse", ["biases"]), ("NDCG@10", "ndcg", ["popularity", "trending"])):
        if key in metrics.get("model", {}):
            beside = ", ".join(f"{name}: {metrics[name][key]:.4f}" for name in rivals if name in metrics)
            print(
                f"{'Replayed' if is_replay else 'Held-out'} {label}: {metrics['model'][key]:.4f} ({beside})"
            )
    if not published.version.rating_count:
        print("Without ratings, it makes lists and predicts no ratings.")
