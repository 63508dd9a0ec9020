"""Fits the profiles of users who have changed since the model was trained."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from penchant.model.model import Profile
from penchant.model.query import OverBudget
from penchant.recommender.loaded_model import LoadedModel
from penchant.service.live.replica import Replica
from penchant.service.live.view import MANY_ROWS, LiveView
from penchant.store.database import Store
from penchant.store.ratings import histories

# By user: a revision of theirs, and a profile that is at least as new.
Fitted: TypeAlias = dict[int, tuple[int, Profile]]


async def fold_in(view: LiveView, replica: Replica, edition: LoadedModel, users: Sequence[int]) -> Fitted:
    """Return the users as they are now. A long history is read alone, and by one request at a time."""
    if len(users) == 1:
        return await _fit_one(view, replica, edition, users[0])
    try:
        return await _fit(view, replica, edition, users, MANY_ROWS)
    except OverBudget:
        first = await fold_in(view, replica, edition, users[: len(users) // 2])
        return first | await fold_in(view, replica, edition, users[len(users) // 2 :])


async def _fit_one(view: LiveView, replica: Replica, edition: LoadedModel, user: int) -> Fitted:
    """Share the user's running fit. If that began before their last write, share the next one."""

    async def fit() -> Fitted:
        try:
            return await _fit(view, replica, edition, [user], sys.maxsize)
        finally:
            del edition.fitting[user]

    # An erasure meanwhile takes the user's revision back, so the second fit has to do.
    revision = replica.users.revision(user)
    for _ in range(2):
        if user not in edition.fitting:
            edition.fitting[user] = asyncio.create_task(fit())
        fitted = await asyncio.shield(edition.fitting[user])
        if fitted[user][0] >= revision:
            break
    return fitted


async def _fit(
    view: LiveView, replica: Replica, edition: LoadedModel, users: Sequence[int], most: int
) -> Fitted:
    revisions = {user: replica.users.revision(user) for user in users}
    profiles = await view.read_rows(replica, partial(_profiles, edition, users), most)
    for user, revision in revisions.items():
        edition.folded_in.put(user, revision, profiles[user])
    return {user: (revision, profiles[user]) for user, revision in revisions.items()}


def _profiles(edition: LoadedModel, users: Sequence[int], store: Store, budget: int) -> dict[int, Profile]:
    return {user: edition.model.fold_in(one) for user, one in histories(store, users, budget).items()}
