from dataclasses import replace

import numpy as np
import pytest

from penchant.errors import PenchantError
from penchant.interactions import Kind
from penchant.synthetic import generate
from penchant.trainer.evaluation.splits import split_rounds
from penchant.trainer.options import Split
from tests.support.models import with_rows

DATA = generate(100, 60, 1500).data


def test_folds_hold_each_rating_once():
    rounds = list(split_rounds(DATA, Split.K_FOLD, 0.2, 4, 0))
    tested = np.concatenate([DATA.find(test.users, test.items) for _, test in rounds])
    assert sorted(tested) == list(range(len(DATA)))
    for train, test in rounds:
        assert len(train) + len(test) == len(DATA)
        assert (train.find(test.users, test.items) < 0).all()


def test_no_seen_event_gives_a_test_rating_away():
    data = with_rows(DATA, np.append(DATA.users, 0), np.append(DATA.items, 60), kind=Kind.SEEN)
    [(train, test)] = split_rounds(data, Split.RANDOM, 0.2, 5, 0)
    assert (train.seen.items.tolist(), len(test)) == ([60], len(DATA) // 5)


def test_a_split_by_time_tests_only_the_future():
    data = with_rows(DATA, np.arange(100), 60, kind=Kind.SEEN)
    dated = replace(data, times=np.random.default_rng(0).integers(50, size=len(data)))
    [(train, test)] = split_rounds(dated, Split.TIME, 0.2, 5, 0)
    assert test.times.min() > train.times.max()
    assert len(test) / len(data) == pytest.approx(0.2, abs=0.03)
    assert len(train.seen) == (dated.seen.times < test.times.min()).sum() > 0
    assert len(test.seen) == len(dated.seen) - len(train.seen) > 0
    with pytest.raises(PenchantError, match="times are missing"):
        next(split_rounds(DATA, Split.TIME, 0.2, 5, 0))
