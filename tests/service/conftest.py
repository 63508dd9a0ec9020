import pytest

from tests.support.service import running_service

SHOP = "https://shop.example"


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A trained service for tests that leave its items as they are."""
    with running_service(tmp_path_factory.mktemp("service")) as service:
        yield service.stock()


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A trained service for tests that add items and train, each under ids of its own."""
    with running_service(tmp_path_factory.mktemp("service")) as service:
        yield service.stock()


@pytest.fixture
def api(shop):
    return shop.api


@pytest.fixture
def user(request):
    """An id that no other test uses."""
    return request.node.name[:200]


@pytest.fixture(scope="session")
def two_workers(tmp_path_factory):
    """A trained service with two workers, which lets one origin in."""
    folder = tmp_path_factory.mktemp("two-workers")
    with running_service(folder, "--workers", 2, cors_origins=SHOP, log_requests=True) as service:
        yield service.stock()
