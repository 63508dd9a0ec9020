"""Predictions, lists and intervals with default settings, beside the baselines, on several splits."""

from benchmarks import sets
from penchant.trainer.evaluation.validation import evaluate_model
from penchant.trainer.options import TrainingRequest
from penchant.trainer.training import train
from penchant.trainer.workers import open_workers

COLUMNS = {
    "RMSE": ("model", "rmse"),
    "Biases": ("biases", "rmse"),
    "NDCG@10": ("model", "ndcg"),
    "Bestsellers": ("popularity", "ndcg"),
    "In interval": ("model", "interval_coverage"),
}


def main():
    parser = sets.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=list(sets.FILES), choices=sets.FILES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    options = parser.parse_args()
    sets.print_header("Set", "Split seed", *COLUMNS)
    with open_workers(2) as workers:
        for name in options.sets:
            data = sets.load(options.data, name)
            for seed in options.seeds:
                known, test = sets.split(data, seed=seed)
                figures = evaluate_model(
                    train(known, TrainingRequest(), None, workers).model, known, test, 6500
                ).figures
                sets.print_row(name, seed, *(figures[who][metric] for who, metric in COLUMNS.values()))


if __name__ == "__main__":
    main()
