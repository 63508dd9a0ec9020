from dataclasses import astuple, replace

import numpy as np

from penchant.interactions import History
from penchant.model.histories import UserHistories
from penchant.times import DAY, UNDATED
from tests.support.models import dated_events


def test_a_trained_history_has_the_order_of_one_that_is_read_later():
    data = dated_events()
    by_day = replace(data, times=np.where(data.items % 5, data.times // DAY * DAY, UNDATED))
    for events in (data, by_day, data.undated()):
        histories = UserHistories.of(events)
        for user in range(0, events.user_count + 1, 10):
            own = events.take(events.users == user)
            expected = History.of(own.items[::-1], own.values[::-1], own.times[::-1])
            np.testing.assert_equal(astuple(histories.history(user)), astuple(expected))
