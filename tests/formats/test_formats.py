"""What any release wrote, every later one opens whole."""

import json
import shutil

import pytest
from sqlalchemy import MetaData, insert, select

from penchant.settings import Settings
from penchant.snapshots.archive import Archive
from penchant.snapshots.history import activate
from penchant.snapshots.serving import load_serving
from penchant.store.database import Store
from penchant.store.events import Counts
from penchant.store.opening import open_store, run_migrations
from penchant.store.tables import SCHEMA_TABLE
from tests.formats.record import CURRENT, FOLDER, REPLAYS, observe
from tests.support.stored import write
from trainer.job import train_once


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
            if table.name != SCHEMA_TABLE:
                target.execute(insert(table), [row._asdict() for row in source.execute(select(table))])


@pytest.mark.filterwarnings("ignore:Skipped unsupported reflection")
@pytest.mark.parametrize("recording", sorted({CURRENT, *FOLDER.glob("*.zip")}), ids=lambda path: path.stem)
def test_a_recorded_installation_opens_whole(recording, settings):
    shutil.unpack_archive(recording, settings.data_dir)
    facts, predictions = json.loads((settings.data_dir / "observed.json").read_text())
    if settings.database_url:
        copy_to_postgresql(settings)
    with open_store(settings, upgrade=True) as store:
        assert observe(store, settings) == (facts, pytest.approx(predictions, abs=1e-3))
        assert write(store, *REPLAYS) == Counts(0, len(REPLAYS))
        activate(store, Archive(settings), 2)
        assert load_serving(store, Archive(settings)).version.number == 2
        assert train_once(store, settings).version.number == 3
