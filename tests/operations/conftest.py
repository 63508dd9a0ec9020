import pytest

from tests.support.servers import Installation
from tests.support.stored import write_planted
from trainer.job import train_once


@pytest.fixture
def trained(tmp_path, settings, store):
    """An installation with ratings and version 1. The `settings` and `store` fixtures are its own."""
    write_planted(store)
    train_once(store, settings)
    with Installation(tmp_path, database_url=settings.database_url, lease_seconds=1) as installation:
        yield installation
