import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sqlalchemy import inspect

from penchant import migrations
from penchant.errors import PenchantError
from penchant.scale import Scale
from penchant.settings import Settings
from penchant.store import engines, opening, tables
from penchant.store.database import Store
from penchant.store.events import Rating
from penchant.store.opening import open_store
from tests.support.servers import free_port
from tests.support.stored import stored_ratings, write

NEXT_MIGRATION = f"""
from alembic import op
revision, down_revision = "9000", "{tables.SCHEMA}"
def upgrade():
    op.execute("CREATE TABLE penchant_future (id INTEGER)")
"""


def describe(connection):
    inspector = inspect(connection)
    kinds = (
        inspector.get_columns,
        inspector.get_pk_constraint,
        inspector.get_table_options,
    )

    def plain(value):
        if isinstance(value, dict):
            return {name: plain(part) for name, part in value.items()}
        return [plain(part) for part in value] if isinstance(value, list) else str(value)

    def indexes(table):
        """SQLAlchemy skips SQLite's indexes on expressions, so this reads how each was declared."""
        if connection.dialect.name != "sqlite":
            return plain(inspector.get_indexes(table))
        declared = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ?"
        return dict(connection.exec_driver_sql(declared, (table,)).all())

    return {
        name: [indexes(name), *(plain(kind(name)) for kind in kinds)] for name in inspector.get_table_names()
    }


def test_the_migrations_make_the_tables_that_a_new_database_gets(store):
    with store.write() as connection:
        created = describe(connection)
        for name in created:
            connection.exec_driver_sql(f"DROP TABLE {name}")
        opening.run_migrations(connection, tables.SCHEMA)
        migrated = describe(connection)
    assert all(name.startswith("penchant_") for name in migrated)
    assert migrated == created
    assert "coalesce(rated_at, 0" in str(migrated["penchant_ratings"]).lower()


def test_many_processes_may_set_up_one_database_at_once(installation, database_url):
    installation.settings["database_url"] = database_url
    with ThreadPoolExecutor(4) as pool:
        assert all("up to date" in done.stdout for done in pool.map(installation.run, ["migrate"] * 4))


def test_only_migrate_upgrades_and_it_does_so_once(store, settings, tmp_path, monkeypatch):
    write(store, Rating("ann", "dune", 4))
    scripts = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    (scripts / "versions/9000_future.py").write_text(NEXT_MIGRATION)
    monkeypatch.setattr(opening, "_MIGRATIONS", str(scripts))
    with monkeypatch.context() as later_release:
        later_release.setattr(tables, "SCHEMA", "9000")
        with pytest.raises(PenchantError, match="Run `penchant migrate`"):
            open_store(settings)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: open_store(settings, upgrade=True).close(), range(4)))
    assert stored_ratings(store) == {("ann", "dune"): 4}
    if store.file:
        (backup,) = store.file.parent.glob("before-schema-*")
        with open_store(Settings(database_url=f"sqlite:///{backup}")) as before:
            assert stored_ratings(before) == {("ann", "dune"): 4}
    with pytest.raises(PenchantError, match=r"schema 9000.*Upgrade Penchant"):
        open_store(settings, upgrade=True)


def test_the_setting_fixes_the_scale_and_may_not_contradict_it(settings):
    def with_scale(scale):
        return open_store(settings.model_copy(update={"rating_scale": scale}))

    with_scale(Scale(0, 10)).close()
    with with_scale(None) as store:
        assert store.state().scale == Scale(0, 10)
    with pytest.raises(PenchantError, match=r"`penchant scale 1\.\.5`"):
        with_scale(Scale(1, 5))


def test_a_new_sqlite_file_is_private_and_durable(tmp_path):
    with open_store(Settings(data_dir=tmp_path / "a?b%20#c")) as store, store.connect() as connection:
        assert stat.S_IMODE(store.file.stat().st_mode) == 0o600
        modes = [
            connection.exec_driver_sql(f"PRAGMA {name}").scalar()
            for name in ("journal_mode", "synchronous", "fullfsync")
        ]
    assert modes == ["wal", 2, 1]


@pytest.mark.parametrize(
    "url",
    ["mysql://ann:hunter2@127.0.0.1/db", "hunter2", "sqlite://", "postgres://ann:hunter2@127.0.0.1:{}/db"],
)
def test_a_bad_url_names_the_setting_and_not_the_password(url):
    with pytest.raises(PenchantError, match="PENCHANT_DATABASE_URL") as caught:
        open_store(Settings(database_url=url.format(free_port())))
    assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "penchant.db").write_text("user,item,rating\n" * 100)
    with pytest.raises(PenchantError, match=r"penchant\.db: file is not a database"):
        open_store(Settings(data_dir=tmp_path))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    with pytest.raises(PenchantError, match="`postgres` extra"):
        Store(Settings(database_url="postgresql://127.0.0.1/db"))


def test_opening_a_database_imports_nothing_heavy(installation):
    script = (
        "import sys; from penchant.cli.installation import open_installation\n"
        "with open_installation(): print({'alembic', 'numpy', 'psycopg'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=installation.env, text=True) == "set()\n"
    )
