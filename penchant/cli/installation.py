"""The installation that the environment's settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from penchant.errors import PenchantError

if TYPE_CHECKING:
    from penchant.settings import Settings
    from penchant.store.database import Store


@contextmanager
def open_installation(**overrides: object) -> Iterator[tuple["Settings", "Store"]]:
    from penchant.settings import Settings
    from penchant.store.opening import open_store

    settings = Settings(**overrides)
    with open_store(settings) as store:
        yield settings, store


def refuse_empty(store: "Store", consequence: str) -> None:
    """A scheduled job that runs in the wrong folder must not seem to succeed, nor replace a good copy."""
    if not store.state().item_count:
        raise PenchantError(
            f"{store.location} is empty, so {consequence}. Set PENCHANT_DATA_DIR to the service's folder."
        )
