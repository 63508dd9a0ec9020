"""Every user's list, as `GET /recommend/{user}` would give it."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, repeat
from typing import TypeAlias

import numpy as np

from penchant.errors import PenchantError
from penchant.model.query import Query, RankBy
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.live.loading import load_edition
from penchant.service.live.replica import Replica, still_continues
from penchant.settings import Settings
from penchant.snapshots.storage import SnapshotStore
from penchant.store.database import Store
from penchant.store.id_allocator import user_ids
from penchant.store.opening import open_store
from penchant.store.ratings import histories
from penchant.store.state import State

# The user, the rank from 1, the item, its score and its predicted rating.
Row: TypeAlias = tuple[str, int, str | None, float, float]
_ROWS_A_TASK = 5_000


def recommendations(settings: Settings, k: int, rank_by: RankBy) -> Iterator[Row]:
    """Load the model, or fail, and return the rows in the order of the users' arrival."""
    with open_store(settings) as store:
        before = store.state()
        edition = load_edition(store, SnapshotStore(settings))
        replica = Replica.read(store)
        _require_history(store, before)
        if edition is None:
            raise PenchantError("There is no model yet. Run `penchant train`.")
        replica.serve(edition, *replica.prepare_to_serve(store, edition))
    return _rows(settings, replica, edition, Query(k, replica.catalogue.visible, rank_by=rank_by))


def _require_history(store: Store, earlier: State) -> None:
    if not still_continues(store, earlier):
        raise PenchantError("The database was replaced during the export. Run it again.")


def _rows(settings: Settings, replica: Replica, edition: LoadedModel, query: Query) -> Iterator[Row]:
    step, total, threads = max(_ROWS_A_TASK // query.k, 1), replica.state.user_count, settings.threads
    running: deque[Future[list[Row]]] = deque()
    with open_store(settings) as store, ThreadPoolExecutor(threads) as pool:
        for first in range(0, total, step):
            running.append(
                pool.submit(_lists, store, replica, edition, query, first, min(step, total - first))
            )
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        for task in running:
            yield from task.result()


def _lists(
    store: Store, replica: Replica, edition: LoadedModel, query: Query, first: int, size: int
) -> list[Row]:
    model, shifts, ids = edition.model, edition.new_items.shifts, replica.catalogue.ids
    users = user_ids(store, first, size)
    changed = histories(store, [key for key, _ in users if edition.recall(replica.users, key) is None])
    _require_history(store, replica.state)
    keys = np.array([key for key, _ in users], np.int32)
    lists = model.recommend_many(keys, query.k, query.allowed, query.rank_by, shifts)
    assert lists.ratings is not None
    rows: list[Row] = []
    for (key, user), items, scores, ratings in zip(
        users, lists.items, lists.scores, lists.ratings, strict=True
    ):
        if key in changed:
            items, scores, ratings = model.recommend(model.fold_in(changed[key]), query, shifts)
        named = [ids[item] for item in items.tolist() if item >= 0]
        rows += zip(repeat(user), count(1), named, scores.tolist(), ratings.tolist())
    return rows
