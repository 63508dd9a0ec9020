import pytest

from penchant.synthetic import generate
from tests.support.models import trained


@pytest.fixture(scope="session")
def planted():
    return generate(600, 700, 20_000)


@pytest.fixture(scope="session")
def model(planted):
    # A small head, so that both kinds of link are in play.
    return trained(planted.data, head=200, members=3).model
