from contextlib import contextmanager, suppress

import pytest

from penchant.errors import Unavailable
from penchant.settings import Settings
from penchant.store import feed
from penchant.store.erasure import erase_items
from penchant.store.events import Counts, Rating
from penchant.store.opening import open_store
from penchant.store.state import read_state
from tests.support.postgres import Postgres
from tests.support.servers import wait_for
from tests.support.stored import full_disk, stored_ratings, write


def test_a_failed_change_leaves_nothing(store):
    def fail_midway():
        with store.change() as change:
            change.connection.exec_driver_sql("DELETE FROM penchant_ratings")
            raise KeyboardInterrupt

    write(store, Rating("ann", "dune", 4))
    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert (store.state().revision, len(stored_ratings(store))) == (1, 1)


def test_a_reader_keeps_its_view_and_holds_up_no_writer(store):
    with store.read() as connection:
        before = read_state(connection)
        write(store, Rating("ann", "dune", 4))
        assert read_state(connection) == before != store.state()


def test_a_long_write_makes_other_writers_give_up_and_not_readers(store, settings):
    with open_store(settings, timeout=2) as hasty:
        with store.change():
            assert feed.poll(hasty, hasty.state()) is None
            with pytest.raises(Unavailable):
                write(hasty, Rating("ann", "dune", 4))
        assert write(hasty, Rating("ann", "dune", 4)) == Counts(1, 0)


def test_postgresql_takes_the_lock_from_a_frozen_client(postgres):
    def freeze_with_the_lock():
        with frozen.change():
            assert write(other, Rating("ann", "dune", 4)) == Counts(1, 0)

    with postgres.database() as url:
        settings = Settings(database_url=url, database_timeout=0.2)
        with open_store(settings, timeout=60) as frozen, open_store(settings) as other:
            with pytest.raises(Unavailable):
                freeze_with_the_lock()
            assert frozen.state().revision == 1


def test_a_full_disk_refuses_writes_until_there_is_room(tmp_path):
    with open_store(Settings(data_dir=tmp_path)) as store:
        write(store, Rating("ann", "dune", 4))
        with full_disk():
            with pytest.raises(Unavailable):
                write(store, Rating("bob", "dune", 4))
            assert len(stored_ratings(store)) == 1
        assert write(store, Rating("bob", "dune", 4)) == Counts(1, 0)


def test_calls_end_while_postgresql_is_away_and_work_when_it_returns():
    @contextmanager
    def stopped():
        server.stop()
        yield
        server.start()

    def try_to_write():
        with suppress(Unavailable):
            return write(store, Rating("ann", "dune", 4))

    with Postgres() as server, open_store(Settings(database_url=server.url("postgres")), timeout=2) as store:
        for outage in (server.frozen, stopped):
            known = store.state()
            with outage():
                for call in (lambda: feed.poll(store, known), lambda: erase_items(store, ["dune"])):  # noqa: B023
                    with pytest.raises(Unavailable):
                        call()
                assert not try_to_write()
            wait_for(try_to_write)
            assert feed.poll(store, known).state.revision > known.revision


def test_the_mark_follows_every_write_even_after_its_file_is_deleted(tmp_path):
    settings = Settings(data_dir=tmp_path)
    with open_store(settings) as reader, open_store(settings) as writer:
        marks = {reader.lock.mark()}
        for deleted in (False, True, False):
            if deleted:
                (tmp_path / "penchant.db-lock").unlink()
            with writer.change():
                pass
            marks.add(reader.lock.mark())
        assert len(marks) == 4
        assert reader.lock.mark() in marks
