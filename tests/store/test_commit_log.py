"""Telling the timeline that a process followed from another with the same revisions."""

from functools import partial

import pytest
from sqlalchemy import delete, func, insert, select

from penchant.errors import PenchantError
from penchant.files.importing import Import
from penchant.store import commit_log, feed, tables
from penchant.store.events import Rating
from penchant.store.opening import open_store
from penchant.trainer.background.job import train_once
from tests.support.stored import stored_ratings, write


def copy_of(store):
    """Return a function that puts every table back as it is now."""
    with store.read() as connection:
        rows = {
            table: connection.execute(select(table)).mappings().all()
            for table in tables.metadata.sorted_tables
        }

    def put_back():
        with store.write() as connection:
            for table, saved in rows.items():
                connection.execute(delete(table))
                if saved:
                    connection.execute(insert(table), saved)

    return put_back


@pytest.mark.parametrize("later_writes", [1, 3])
@pytest.mark.parametrize("is_same_writer", [True, False])
def test_a_fork_shows_whoever_writes_after_it(store, settings, is_same_writer, later_writes):
    write(store, Rating("old", "dune", 3))
    shared, put_back = store.state(), copy_of(store)
    write(store, Rating("ann", "dune", 5))
    lost = store.state()
    put_back()
    with open_store(settings) as other:
        for n in range(later_writes):
            write(store if is_same_writer or n else other, Rating("bob", "dune", 1))
    assert feed.poll(store, lost).from_scratch
    assert not feed.poll(store, shared).from_scratch


def test_the_log_stays_short_and_still_vouches_for_old_states(store, settings, monkeypatch):
    monkeypatch.setattr(commit_log, "KEPT_COMMITS", 5)
    monkeypatch.setattr(commit_log, "_COMMITS_A_THINNING", 5)
    states = []
    with open_store(settings) as once, open_store(settings) as other:
        for writer in [once, *[store, other] * 20]:
            with writer.change() as change:
                states.append(change.state)
    with store.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.commits)) == 9
    assert not any(feed.poll(store, state).from_scratch for state in states[:-1])


@pytest.mark.parametrize("stage", ["Publishing", "Saving"])
def test_work_that_began_in_a_lost_timeline_is_not_stored(store, settings, tmp_path, stage):
    def fail_over(reached, *_):
        if reached == stage:
            put_back()
            write(store, Rating("bob", "up", 1))

    write(store, Rating("old", "dune", 3))
    put_back = copy_of(store)
    write(store, Rating("ann", "heat", 5))
    (file := tmp_path / "ratings.csv").write_text("cy,dune,2\n")
    work = (
        Import(file, report_progress=fail_over).run
        if stage == "Saving"
        else partial(train_once, settings=settings, report_progress=fail_over)
    )
    with pytest.raises(PenchantError, match="restored"):
        work(store)
    assert (store.state().active_version, len(stored_ratings(store))) == (None, 2)
