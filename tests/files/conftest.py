import pytest

from penchant.files.importing import Import
from penchant.files.options import ReadOptions
from penchant.settings import Settings
from penchant.store.bulk.dumps import all_items, all_pairs
from penchant.store.bulk.merging import RATINGS, SEEN, Policy
from penchant.store.opening import open_store


class Importer:
    """Imports text, bytes or a source into one store, and reads the store back."""

    def __init__(self, store, folder):
        self.store, self.folder, self.said = store, folder, []

    def __call__(self, source, policy=None, scale=None, skip_bad=False, **options):
        if isinstance(source, str | bytes):
            path = self.folder / "it's [a] fi*le"
            path.write_bytes(source.encode() if isinstance(source, str) else source)
            source = path
        rejects = self.folder if skip_bad else None
        job = Import(source, ReadOptions(**options), policy or Policy(), scale, rejects, self.said.append)
        return dict(+job.run(self.store))

    def ratings(self):
        return {(user, item): (rating, at) for user, item, rating, at in all_pairs(self.store, RATINGS)}

    def values(self):
        return {pair: rating for pair, (rating, _) in self.ratings().items()}

    def seen(self):
        return {(user, item): (bool(flag), at) for user, item, flag, at in all_pairs(self.store, SEEN)}

    def items(self):
        return {item.id: item for item in all_items(self.store)}


@pytest.fixture
def read(tmp_path):
    """An importer on SQLite, for what does not depend on the database."""
    with open_store(Settings(data_dir=tmp_path / "embedded")) as store:
        yield Importer(store, tmp_path)


@pytest.fixture
def load(store, tmp_path):
    """An importer on each database."""
    return Importer(store, tmp_path)
