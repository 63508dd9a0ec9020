"""Services that are trained on dated ratings. A test takes back what it adds, or dates it long ago."""

from contextlib import contextmanager

import pytest

from tests.support.dated import dated_ratings, entries
from tests.support.service import running_service

ITEMS = 80


@contextmanager
def cinema_in(folder, database_url=None):
    with running_service(folder, database_url=database_url) as service:
        service.api.post("ratings", body=dated_ratings(120, ITEMS, 1_900))
        service.api.call("PUT", "items", body=entries(ITEMS))
        service.train()
        yield service


@pytest.fixture(scope="session")
def on_sqlite(tmp_path_factory):
    with cinema_in(tmp_path_factory.mktemp("cinema")) as service:
        yield service


@pytest.fixture(scope="session")
def on_postgresql(tmp_path_factory, postgres):
    with postgres.database() as url, cinema_in(tmp_path_factory.mktemp("cinema"), url) as service:
        yield service


@pytest.fixture(params=["on_sqlite", "on_postgresql"])
def cinema(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(on_sqlite, user):
    yield on_sqlite.api
    on_sqlite.api.delete("users", user)
