"""A running service that a test can stock, train and roll back."""

from contextlib import contextmanager

from penchant.settings import Settings
from penchant.snapshots.registry import activate
from penchant.snapshots.storage import SnapshotStore
from penchant.store import versions
from penchant.store.opening import open_store
from penchant.trainer.background.job import train_once
from tests.support.client import Client
from tests.support.scenario import GENRES, two_camps
from tests.support.servers import Installation, wait_for


class Service:
    """A server without a trainer. Training in the test's own process spares a command's start-up."""

    def __init__(self, installation, server, api, store, settings):
        self.installation, self.server, self.api = installation, server, api
        self.store, self.settings = store, settings

    def train(self):
        versions.release(self.store)
        return self._wait_for(train_once(self.store, self.settings).version.number)

    def roll_back(self, number):
        activate(self.store, SnapshotStore(self.settings), number)
        self._wait_for(number)

    def stock(self):
        """Store two camps' ratings and a catalogue, and train."""
        self.api.rate_all(two_camps())
        entries = [
            {
                "item": item,
                "title": f"{genre.title()} story {number}",
                "categories": [genre, "even" if number % 2 == 0 else "odd"],
                "group": f"{genre}-series-{number // 4}",
                "attributes": {"price": number, "markets": ["de", "fr"] if number < 3 else ["us"]},
            }
            for genre, items in GENRES.items()
            for number, item in enumerate(items)
        ]
        self.api.call("PUT", "items", body=entries)
        self.train()
        return self

    def _wait_for(self, number):
        wait_for(lambda: self.api.version() == number)
        return number


@contextmanager
def running_service(folder, *options, database_url=None, **more_settings):
    with Installation(folder, database_url=database_url, **more_settings) as installation:
        server = installation.serve("--no-trainer", *options)
        settings = Settings(data_dir=installation.data_dir, database_url=database_url)
        with open_store(settings) as store, Client(server.url, installation.key) as api:
            yield Service(installation, server, api, store, settings)
