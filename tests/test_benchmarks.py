"""The benchmarks are not typed and take long, so this is what notices a name that they have lost."""

import importlib
import pkgutil

import pytest

import benchmarks
from benchmarks import accuracy, sets
from penchant.synthetic import generate
from penchant.trainer.evaluation.metrics import rating_metrics
from penchant.trainer.evaluation.validation import baseline_predictions

MODULES = [module.name for module in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")]


@pytest.mark.parametrize("name", MODULES)
def test_it_imports_without_the_peers(name):
    importlib.import_module(name)


def test_the_peers_get_the_split_that_evaluate_uses(tmp_path):
    file = tmp_path / sets.FILES["ml-1m"]
    file.parent.mkdir()
    sets.write_csv(generate(40, 30, 400).data, file)
    [(seed, figures)] = accuracy.evaluations(file, [3], "default")
    train, test = sets.split(sets.load(tmp_path, "ml-1m"), seed=seed)
    errors = baseline_predictions(train, test)["biases"] - test.values
    assert rating_metrics(errors)["rmse"] == pytest.approx(figures["biases"]["rmse"])
