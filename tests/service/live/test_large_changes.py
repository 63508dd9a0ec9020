import asyncio

import numpy as np
import pytest

from penchant.items import Edit
from penchant.recommender.catalogue.catalogue import Catalogue
from penchant.service.live.view import LiveView
from penchant.snapshots.storage import SnapshotStore
from penchant.store.catalogue import edit
from penchant.trainer.background.job import train_once
from tests.support.stored import write_planted

SIZE = 26_000


@pytest.mark.parametrize("database_url", [None])
def test_requests_go_on_while_a_worker_takes_in_a_large_import(store, settings, monkeypatch):
    write_planted(store)
    train_once(store, settings)
    update, shown = Catalogue.update, []

    async def follow():
        view, loop = LiveView(store, SnapshotStore(settings)), asyncio.get_running_loop()
        replica = view.replica

        def look():
            shown.append(np.count_nonzero(replica.recommender.catalogue.titles))

        await view.start()
        monkeypatch.setattr(Catalogue, "update", lambda *call: (update(*call), loop.call_soon(look)))
        await asyncio.to_thread(edit, store, [Edit(f"new-{n}", {"title": "New"}) for n in range(SIZE)])
        while SIZE not in shown:
            await asyncio.sleep(0.01)
        await view.stop()
        assert replica.state == store.state()
        assert len(replica.recommender.loaded.new_items.shifts) == len(replica.recommender.catalogue)

    asyncio.run(follow())
    assert shown[0] < SIZE
