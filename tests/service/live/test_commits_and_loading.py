import asyncio
import threading
from time import monotonic

import pytest

from penchant.errors import Unavailable
from penchant.service import limits
from penchant.service.live import loading
from penchant.service.live.commits import Commits
from penchant.service.live.freshness import Poller
from penchant.store.erasure import erase_users
from penchant.store.events import Counts, OffScale, Rating
from tests.support.servers import wait_for
from tests.support.stored import stored_ratings


def with_commits(store, use):
    async def run():
        commits = Commits(store)
        try:
            return await use(commits)
        finally:
            await commits.close()

    return asyncio.run(run())


def test_concurrent_writes_share_a_transaction_and_fail_alone(store):
    before = store.state().revision
    batches = [[Rating(f"u{number}", "dune", 9 if number == 3 else 4)] for number in range(50)]
    outcomes = with_commits(store, lambda commits: asyncio.gather(*map(commits.write, batches)))
    assert isinstance(outcomes.pop(3), OffScale)
    assert outcomes == [Counts(1, 0)] * 49
    assert (len(stored_ratings(store)), store.state().revision) == (49, before + 1)


def test_writes_of_all_kinds_keep_their_order(store):
    def queue(commits):
        first = commits.write([Rating("ann", "dune", 4)])
        erasure = commits.alone(erase_users, ["ann"])
        return asyncio.gather(first, erasure, commits.write([Rating("ann", "heat", 2)]))

    with_commits(store, queue)
    assert stored_ratings(store) == {("ann", "heat"): 2}


def test_a_full_queue_refuses_at_once_and_then_recovers(store, monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_ROWS", 2)

    async def overfill(commits):
        queued = commits.write([Rating("ann", "dune", 4), Rating("ann", "heat", 4)])
        with pytest.raises(Unavailable, match="waiting"):
            commits.write([Rating("bob", "dune", 4)])
        await queued
        await commits.write([Rating("cy", "dune", 4)])

    with_commits(store, overfill)
    assert {user for user, _ in stored_ratings(store)} == {"ann", "cy"}


def test_a_read_after_an_acknowledgement_follows_a_poll_that_began_after_the_commit(store):
    polls = []

    def commit(store, rows):
        with store.change():
            return monotonic()

    async def write_then_read(commits):
        poller = Poller(lambda: polls.append(monotonic()), store)
        poller.start()
        for _ in range(30):
            committed_at = await commits.alone(commit, [])
            assert await poller.catch_up()
            assert polls[-1] > committed_at
        await poller.stop()

    with_commits(store, write_then_read)


def test_a_version_that_is_rolled_back_while_it_loads_never_serves(monkeypatch):
    models, may_finish = iter(["first", "second", "third"]), threading.Event()
    monkeypatch.setattr(loading.Loader, "_load", lambda *_: may_finish.wait(60) and (next(models), False))
    monkeypatch.setattr(loading.Watch, "look", lambda _: None)
    loader = loading.Loader(None, None)
    may_finish.set()
    assert loader.follow(1, None) == "first"
    loader.confirm()

    may_finish.clear()
    assert loader.follow(2, 0) is None
    may_finish.set()
    wait_for(lambda: loader.follow(2, 0))
    assert loader.follow(1, None) is None
    assert loader.follow(3, None) == "third"
