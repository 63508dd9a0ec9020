"""Every user's list, as `GET /recommend/{user}` would give it."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, repeat
from typing import TypeAlias

from penchant.errors import PenchantError
from penchant.model.query import Query, RankBy
from penchant.recommender.lists import ROWS_A_TASK, ListOptions
from penchant.recommender.loaded_model import LoadedModel
from penchant.recommender.steps import finish
from penchant.settings import Settings
from penchant.snapshots.registry import load_snapshot
from penchant.snapshots.storage import SnapshotStore
from penchant.store.database import Store
from penchant.store.id_allocator import user_ids
from penchant.store.opening import open_store
from penchant.store.ratings import histories
from penchant.store.replica import Replica, still_continues
from penchant.store.state import State

# The user, the rank from 1, the item, its score and its predicted rating.
Row: TypeAlias = tuple[str, int, str, float, float | None]


def recommendations(settings: Settings, k: int, rank_by: RankBy) -> Iterator[Row]:
    """Load the model, or fail, and return the rows in the order of the users' arrival."""
    with open_store(settings) as store:
        before = store.state()
        snapshot = load_snapshot(store, SnapshotStore(settings))
        replica = Replica.read(store)
        _require_timeline(store, before)
        if snapshot is None:
            raise PenchantError("There is no model yet. Run `penchant train`.")
        loaded = LoadedModel(snapshot.model, snapshot.version.number, snapshot.version.revision)
        replica.serve(loaded, *replica.prepare_to_serve(store, loaded))
    return _rows(
        settings, replica, finish(replica.recommender.lists.personal_query(ListOptions(k, rank_by=rank_by)))
    )


def _require_timeline(store: Store, earlier: State) -> None:
    if not still_continues(store, earlier):
        raise PenchantError("The database was replaced during the export. Run it again.")


def _rows(settings: Settings, replica: Replica, query: Query) -> Iterator[Row]:
    size, total, threads = max(ROWS_A_TASK // query.k, 1), replica.state.user_count, settings.threads
    running: deque[Future[list[Row]]] = deque()
    with open_store(settings) as store, ThreadPoolExecutor(threads) as pool:
        for first in range(0, total, size):
            running.append(pool.submit(_some_rows, store, replica, query, first, min(size, total - first)))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        for task in running:
            yield from task.result()


def _some_rows(store: Store, replica: Replica, query: Query, first: int, size: int) -> list[Row]:
    recommender, users = replica.recommender, user_ids(store, first, size)
    assert recommender.loaded
    changed = histories(store, [key for key, _ in users if recommender.person(key) is None])
    _require_timeline(store, replica.state)
    people = [recommender.loaded.model.fold_in(changed[key]) if key in changed else key for key, _ in users]
    rows: list[Row] = []
    for (_, user), found in zip(users, recommender.lists.for_many(people, query), strict=True):
        rows += zip(repeat(user), count(1), found.items, found.scores, found.ratings)
    return rows
