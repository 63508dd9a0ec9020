from dataclasses import replace

import pytest

from penchant.scale import Scale
from penchant.settings import Settings
from penchant.store.status import Status
from penchant.store.versions import Version
from penchant.trainer.background.schedule import reason_to_train, seconds_of_rest

ACTIVE = Version(1, 0, "", "", 0, revision=1, event_count=1000, rating_count=1000, seconds=1, record={})
REFUSED = replace(ACTIVE, number=2, event_count=1050, rejection_reason="it is worse")
QUIET = Status(Scale(1, 5), ACTIVE, False, 0, False, None, [ACTIVE])


@pytest.mark.parametrize(
    ("changes", "seconds", "is_due"),
    [
        ({}, 10**6, False),
        ({"active": None, "versions": []}, 0, False),
        ({"active": None, "versions": [], "events_since": 1}, 0, True),
        ({"events_since": 9}, 599, False),
        ({"events_since": 10}, 0, True),
        ({"events_since": 1}, 600, True),
        ({"events_since": 500, "pinned": True}, 600, False),
        ({"training_requested": True, "pinned": True}, 0, True),
        ({"events_since": 50, "versions": [REFUSED, ACTIVE]}, 599, False),
        ({"events_since": 50, "versions": [REFUSED, ACTIVE]}, 10**6, False),
        ({"events_since": 60, "versions": [REFUSED, ACTIVE]}, 10**6, False),
        ({"events_since": 50, "versions": [REFUSED, ACTIVE], "training_requested": True}, 0, True),
        ({"events_since": 1, "active": REFUSED, "versions": [REFUSED, ACTIVE]}, 600, True),
        ({"events_since": 100, "versions": [REFUSED, ACTIVE]}, 0, True),
    ],
)
def test_when_a_training_is_due(changes, seconds, is_due):
    status = replace(QUIET, **changes)
    assert (
        bool(reason_to_train(status, next(iter(status.versions), None), Settings(), 1000 * seconds)) == is_due
    )


def test_the_trainer_rests_as_long_as_it_worked_and_longer_after_setbacks():
    asked = replace(QUIET, training_requested=True)
    assert (seconds_of_rest(QUIET, 40, 0), seconds_of_rest(asked, 40, 0)) == (40, 1)
    assert [seconds_of_rest(asked, 0.1, failures) for failures in (1, 2, 3, 5000)] == [2, 4, 8, 600]
    unreadable = replace(asked, versions=[replace(ACTIVE, damage="missing")] * 3)
    assert seconds_of_rest(unreadable, 0.1, 0) == 8
