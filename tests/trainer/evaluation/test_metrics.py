import numpy as np
import pytest

from penchant.trainer.evaluation.metrics import ListTask, own_items_ndcg
from tests.support.models import dataset


def test_list_metrics_by_hand():
    train = dataset([(0, 0, 5), (1, 0, 1), (1, 1, 3), (1, 2, 3), (1, 3, 3)], user_count=3)
    task = ListTask.of(train, dataset([(0, 1, 4), (0, 2, 5), (0, 3, 3), (2, 1, 5)]), 100)
    metrics = task.metrics(task.lists(lambda user: [3, 2]))
    assert task.users.tolist() == [0]
    assert metrics == pytest.approx(
        {"ndcg": (1 / np.log2(3)) / (1 + 1 / np.log2(3)), "recall": 0.5, "coverage": 0.5}
    )


def test_the_papers_ndcg_by_hand():
    held_out = dataset([(0, 0, 5), (0, 1, 2), (2, 0, 1)])
    first = (3 + 31 / np.log2(3)) / (31 + 3 / np.log2(3))
    assert own_items_ndcg(np.array([1.0, 2.0, 3.0]), held_out) == pytest.approx((first + 1) / 2)
