import pytest

from tests.support.service import running_service

SHOP = "https://shop.example"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A trained service with two workers, which lets one origin in."""
    folder = tmp_path_factory.mktemp("site")
    with running_service(folder, "--workers", 2, cors_origins=SHOP, log_requests=True) as service:
        yield service.stock()
