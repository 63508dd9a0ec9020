"""Record a small installation in today's formats: python -m tests.migrations.record

Run it after adding a migration or raising the snapshot format. A released recording is never changed.
"""

import json
import shutil
import tempfile
from pathlib import Path

from penchant.items import Edit
from penchant.settings import Settings
from penchant.snapshots.format import FORMAT
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store import api_keys, catalogue, feed, ratings, versions
from penchant.store.bulk.dumps import all_items
from penchant.store.erasure import erase_items, erase_users
from penchant.store.events import Deletion, Rating, Seen
from penchant.store.id_allocator import user_ids
from penchant.store.opening import open_store
from penchant.store.tables import SCHEMA
from penchant.trainer.background.job import train_once
from penchant.trainer.options import TrainingOptions, TrainingRequest
from tests.support.stored import write, write_planted

FOLDER = Path(__file__).parent
CURRENT = FOLDER / f"schema-{SCHEMA}-snapshot-{FORMAT}.zip"
# Each of these was stored and then deleted or erased.
REPLAYS = [
    Rating("ann", "i1", 2, at=1000),
    Rating("erased", "i1", 2, at=1000),
    Rating("ann", "gone", 2, at=1000),
]


def observe(store, settings):
    """Return what has to stay exactly as it is, and predictions that have to stay nearly so."""
    serving, state = load_snapshot(store, SnapshotStore(settings)), store.state()
    users = user_ids(store, 0, state.user_count)
    facts = {
        "scale": str(state.scale),
        "serving": [serving.version.number, state.pinned, len(versions.list_versions(store))],
        "keys": [[key.name, key.right.name, key.digest.hex()] for key in api_keys.list_keys(store)],
        "items": [
            [item.id, item.title, item.categories, item.group, item.hidden, item.attributes]
            for item in all_items(store)
        ],
        "erased items": [
            [
                page.erased_hashes,
                [key for key, id in zip(page.keys.tolist(), page.ids, strict=True) if not id],
            ]
            for page in feed.poll(store, None).items
        ],
        "events": {
            id: [
                [one.id, float(one.value), one.at]
                for read in (ratings.user_ratings, ratings.user_seen)
                for one in read(store, key, None, 99)
            ]
            for key, id in users
        },
    }
    model = serving.model
    profiles = [model.profile(0), model.fold_in(ratings.histories(store, [1])[1])]
    return facts, [model.predict(profile, item).rating for profile in profiles for item in range(10)]


def record(folder):
    settings = Settings(
        data_dir=folder, database_url=None, snapshot_url=None, rating_scale=None, dask_scheduler=None
    )
    with open_store(settings) as store:
        write_planted(store, users=20, items=15, ratings=120)
        write(store, *REPLAYS, Deletion("ann", "i1"), Rating("é/007", "i2", 4.5))
        write(store, Seen("ann", "i2"), Seen("ann", "i3", dismissed=True))
        erase_users(store, ["erased"])
        erase_items(store, ["gone"])
        fields = {
            "title": "Dune",
            "categories": ["sf"],
            "group": "d",
            "hidden": True,
            "attributes": {"price": 9.5},
        }
        catalogue.edit(store, [Edit("i1", fields)])
        api_keys.create(store, "shop", api_keys.Right.public)
        for algorithm in ("elfm-degdo", "dwbmf"):
            train_once(store, settings, TrainingRequest(TrainingOptions(algorithm=algorithm)))
        versions.pin(store, 1)
        (folder / "observed.json").write_text(json.dumps(observe(store, settings)))
    shutil.make_archive(str(CURRENT.with_suffix("")), "zip", folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
