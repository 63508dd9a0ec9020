"""What any release wrote, every later one opens whole."""

import json
import shutil

import pytest
from sqlalchemy import MetaData, insert, select

from penchant import times
from penchant.settings import Settings
from penchant.snapshots.registry import activate, load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store.bulk.dumps import all_items
from penchant.store.database import Store
from penchant.store.events import Counts, Rating
from penchant.store.opening import create_file, open_store, run_migrations
from penchant.store.tables import SCHEMA_TABLE
from penchant.trainer.background.job import train_once
from tests.migrations.record import CURRENT, FOLDER, REPLAYS, observe
from tests.support.stored import write


def copy_to_postgresql(settings):
    """Make the same database, at the same schema, in PostgreSQL."""
    old = MetaData()
    with (
        Store(Settings(data_dir=settings.data_dir)) as sqlite,
        Store(settings) as postgresql,
        sqlite.read() as source,
        postgresql.write() as target,
    ):
        old.reflect(source)
        run_migrations(target, source.scalar(select(old.tables[SCHEMA_TABLE])))
        for table in old.sorted_tables:
            rows = [row._asdict() for row in source.execute(select(table))]
            if rows and table.name != SCHEMA_TABLE:
                target.execute(insert(table), rows)


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
@pytest.mark.parametrize("recording", sorted({CURRENT, *FOLDER.glob("*.zip")}), ids=lambda path: path.stem)
def test_a_recorded_installation_opens_whole(recording, settings):
    shutil.unpack_archive(recording, settings.data_dir)
    facts, predictions = json.loads((settings.data_dir / "observed.json").read_text())
    if settings.database_url:
        copy_to_postgresql(settings)
    with open_store(settings, upgrade=True) as store:
        found, predicted = observe(store, settings)
        # The first recording has no word of erased items, so a second one of the same formats does.
        assert {name: found[name] for name in facts} == facts
        assert predicted == pytest.approx(predictions, abs=1e-3)
        assert write(store, *REPLAYS) == Counts(0, len(REPLAYS))
        activate(store, SnapshotStore(settings), 2)
        assert load_snapshot(store, SnapshotStore(settings)).version.number == 2
        assert train_once(store, settings).version.number == 3


def test_the_upgrade_from_the_first_schema_finds_the_entries_and_ends_future_times(settings):
    tomorrow = times.now() + 80_000_000
    with Store(settings) as store:
        if store.file:
            create_file(store.file)
        with store.write() as connection:
            run_migrations(connection, "0001")
            for statement in f"""
                CREATE TABLE penchant_commits (left_by_a_restore INTEGER);
                INSERT INTO penchant_state (id, epoch, secret, revision, user_count, item_count)
                    VALUES (1, 'epoch', 'secret', 2, 1, 4);
                INSERT INTO penchant_users (key, id, revision, added_at) VALUES (0, 'ann', 2, 7);
                INSERT INTO penchant_items (key, id, revision, edit_revision, added_at, title, erased_at)
                    VALUES (0, 'titled', 2, 1, 7, 'Dune', {tomorrow}), (1, 'blank', 1, 1, 7, NULL, NULL),
                    (2, 'rated', 2, 2, 7, NULL, NULL), (3, 'left over', 2, 1, 7, NULL, NULL);
                INSERT INTO penchant_ratings VALUES (0, 2, 5, {tomorrow}, 2)""".split(";"):
                connection.exec_driver_sql(statement)
    with open_store(settings, upgrade=True) as store:
        entries = {item.id: item.catalogued_at for item in all_items(store)}
        assert entries == {"titled": 7, "blank": 7, "rated": None, "left over": None}
        later = times.now() + 1
        assert write(store, Rating("ann", "rated", 1, later), Rating("bob", "titled", 1, later)) == Counts(
            2, 0
        )
