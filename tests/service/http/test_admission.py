"""The line of large bodies, on a clock that jumps to the next timer."""

import asyncio
import selectors

from penchant.service import limits
from penchant.service.http.admission import AdmissionQueue, Ticket
from penchant.service.http.problems import Problem


class Clock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "Everything waits, and no timer is set."
        self.now += timeout
        return super().select(0)


def outcomes(*seconds_a_turn):
    """Return each body's status, and when it got it."""
    clock, queue = Clock(), AdmissionQueue()
    queue.queued_bytes = limits.QUEUED_BODY_BYTES

    async def upload(seconds):
        ticket = Ticket(queue)
        try:
            await ticket.grow_to(1 << 20)
            await asyncio.sleep(seconds)
        except Problem as problem:
            return problem.status, round(clock.now)
        finally:
            ticket.release()
        return 200, round(clock.now)

    async def upload_all():
        asyncio.get_running_loop().time = lambda: clock.now
        return await asyncio.gather(*map(upload, seconds_a_turn))

    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(clock)) as runner:
        found = runner.run(upload_all())
    assert queue.queued_bytes == limits.QUEUED_BODY_BYTES
    return found


def test_a_line_that_moves_refuses_nobody_however_long_it_takes():
    assert outcomes(15, 15, 15, 15) == [(200, 15), (200, 30), (200, 45), (200, 60)]


def test_those_behind_a_turn_that_does_not_end_are_refused_after_twenty_seconds_of_it():
    assert outcomes(100, 1) == [(200, 100), (503, 20)]
    assert outcomes(15, 100, 1, 1) == [(200, 15), (200, 115), (503, 35), (503, 35)]


def test_a_body_that_would_double_the_limit_is_refused_at_once():
    assert [status for status, _ in outcomes(*14 * [1])] == 13 * [200] + [503]
