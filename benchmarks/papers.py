"""Both papers' tables, and the ablations that show what their special parts add."""

from dataclasses import replace
from statistics import fmean

import numpy as np

from benchmarks import sets
from benchmarks.report import print_header, print_row
from penchant.scale import Scale
from penchant.trainer.algorithms.fitting import TrainingSet, assemble, fit_member
from penchant.trainer.algorithms.list_model import fit_list_model
from penchant.trainer.evaluation.metrics import own_items_ndcg, rating_metrics
from penchant.trainer.evaluation.splits import parts_for_testing
from penchant.trainer.hyperparameters import DataSize, Hyperparameters, hyperparameters_for
from penchant.trainer.options import Split, TrainingOptions
from penchant.trainer.workers import open_workers


class Experiment:
    """Fits members to the ratings outside `test`, and measures any choice of them on it."""

    def __init__(self, data, test, workers, algorithm, preset="paper"):
        self.known, self.test, self.workers = data.take(~test), data.take(test), workers
        size = DataSize(len(self.known), data.user_count + data.item_count)
        self.hyperparameters = hyperparameters_for(TrainingOptions(algorithm, preset), size, {})
        self.training_set = TrainingSet.of(data, test, self.hyperparameters.bayesian)
        self.lists = fit_list_model(self.known, Hyperparameters(head=1, links=1))

    def fit(self, indices, **changes):
        hyperparameters = self.hyperparameters.but(**changes)
        running = [
            self.workers.submit(fit_member, self.training_set, [False], hyperparameters, 0, index)
            for index in indices
        ]
        return [future.result()[0] for future in running]

    def measure(self, members):
        """Return MAE, RMSE and the DWBMF paper's NDCG@10."""
        hyperparameters = (
            self.hyperparameters.but(algorithm="dwbmf") if len(members) == 1 else self.hyperparameters
        )
        model = assemble(self.known, self.training_set.sample, members, self.lists, hyperparameters)
        predicted = model.predict_many(self.test.users, self.test.items)[:, 0]
        errors = rating_metrics(predicted - self.test.values)
        return errors["mae"], errors["rmse"], own_items_ndcg(predicted, self.test)


def dwbmf(data, workers):
    [test] = parts_for_testing(data, Split.RANDOM, 0.2, 0, 0)
    experiment = Experiment(data, test, workers, "dwbmf")
    members = experiment.fit(range(8))
    even = [
        replace(one, user_counts=one.user_counts > 0, item_counts=one.item_counts > 0) for one in members[:4]
    ]
    print_header("MovieLens 1M, 80/20", "MAE", "RMSE", "NDCG@10")
    print_row("MF", *experiment.measure(experiment.fit([0], draw=0)))
    print_row("DWBMF", *experiment.measure(members[:4]))
    print_row("DWBMF, plain average", *experiment.measure(even))
    print_header("G", *range(1, 9))
    print_row("RMSE", *(experiment.measure(members[:count])[1] for count in range(1, 9)))
    epochs = (5, 10, 20, 40, 60, 80)
    print_header("Epochs", *epochs)
    print_row("MF", *(experiment.measure(experiment.fit([0], draw=0, epochs=count))[1] for count in epochs))
    print_row("DWBMF", *(experiment.measure(experiment.fit(range(4), epochs=count))[1] for count in epochs))


def elfm_degdo(name, data, workers, preset):
    rounds = []
    for test in parts_for_testing(data, Split.K_FOLD, 0, 5, 0):
        experiment = Experiment(data, test, workers, "elfm-degdo", preset)
        (gradient, evolved), [unevolved] = experiment.fit([0, 1]), experiment.fit([1], generations=0)
        choices = [gradient], [evolved], [gradient, evolved], [unevolved], [gradient, unevolved]
        rounds.append([experiment.measure(members)[:2] for members in choices])
    cells = (
        " / ".join(f"{fmean(values):.4f}" for values in choice) for choice in np.transpose(rounds, (1, 2, 0))
    )
    print_row(name, preset, *cells)


def main():
    folder = sets.parser(__doc__).parse_args().data
    movies, jokes = sets.load(folder, "ml-1m"), sets.load(folder, "jester")
    jokes = replace(jokes, values=(jokes.values + 10) / 4, scale=Scale(0, 5))
    with open_workers(2) as workers:
        dwbmf(movies, workers)
        print_header(
            "Five-fold MAE / RMSE", "Preset", "GD", "DE", "Both", "DE, no generations", "GD and that"
        )
        for preset in ("paper", "default"):
            elfm_degdo("Jester as 0..5", jokes, workers, preset)
            elfm_degdo("MovieLens 1M", movies, workers, preset)


if __name__ == "__main__":
    main()
