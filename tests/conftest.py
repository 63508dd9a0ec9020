import os

import pytest

from penchant.settings import Settings
from penchant.store.opening import open_store

# An inherited setting would send test data to somebody's real database or bucket.
for name in [name for name in os.environ if name.startswith(("PENCHANT_", "AWS_", "PG"))]:
    del os.environ[name]


pytest_plugins = ["tests.support.servers", "tests.support.postgres", "tests.support.s3"]


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """PENCHANT_DATABASE_URL for an empty database of each kind: None stands for the default SQLite file."""
    if request.param == "sqlite":
        yield None
    else:
        with request.getfixturevalue("postgres").database() as url:
            yield url


@pytest.fixture
def settings(database_url, tmp_path):
    return Settings(data_dir=tmp_path / "data", database_url=database_url)


@pytest.fixture
def store(settings):
    with open_store(settings) as store:
        yield store


@pytest.fixture
def trained(tmp_path, settings, store):
    """An installation with ratings and version 1. The `settings` and `store` fixtures are its own."""
    from penchant.trainer.background.job import train_once
    from tests.support.servers import Installation
    from tests.support.stored import write_planted

    write_planted(store)
    train_once(store, settings)
    with Installation(tmp_path, database_url=settings.database_url, lease_seconds=1) as installation:
        yield installation
