"""The `alembic` command, as a developer runs it, in a copy of the repository."""

import shutil
import subprocess
import sys

import pytest

from penchant.store.tables import SCHEMA
from tests.support.repository import ROOT, copy_source

NEXT = f"{int(SCHEMA) + 1:04}"
NEW_COLUMN = 'items.append_column(Column("featured", Boolean, nullable=False, server_default=false()))'


@pytest.fixture
def repository(tmp_path):
    shutil.copy(ROOT / "pyproject.toml", copy_source(tmp_path))
    return tmp_path


def run(repository, *command, status=0):
    done = subprocess.run([sys.executable, "-m", *command], cwd=repository, capture_output=True, text=True)
    assert bool(done.returncode) == bool(status), done.stdout + done.stderr
    return done.stdout + done.stderr


def assert_clean(repository, revision):
    run(repository, "ruff", "check", revision)
    run(repository, "ruff", "format", "--check", revision)


def test_a_revision_by_hand_gets_the_next_number(repository):
    run(repository, "alembic", "revision", "-m", "Mend old rows")
    assert_clean(repository, repository / f"migrations/versions/{NEXT}_mend_old_rows.py")
    assert run(repository, "alembic", "heads").split() == [NEXT, "(head)"]


def test_a_revision_is_generated_from_an_edit_to_the_tables(repository):
    with (repository / "penchant/store/tables.py").open("a") as file:
        print("from sqlalchemy import Boolean, Column, false", NEW_COLUMN, sep="\n", file=file)
    assert "featured" in run(repository, "alembic", "check", status=1)
    run(repository, "alembic", "revision", "--autogenerate", "-m", "Featured items")
    revision = repository / f"migrations/versions/{NEXT}_featured_items.py"
    assert revision.read_text().count("op.") == 1
    assert "server_default=sa.false()" in revision.read_text()
    assert_clean(repository, revision)
    assert run(repository, "alembic", "check") == "No new upgrade operations detected.\n"
    # The project's cache has the libraries' types.
    run(ROOT, "mypy", revision)


def test_alembic_does_not_pretend_to_upgrade():
    assert "`penchant migrate`" in run(ROOT, "alembic", "upgrade", "head", status=1)
