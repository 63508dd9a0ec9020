"""The installation that the environment's settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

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
