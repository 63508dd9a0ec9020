"""Merging a whole catalogue into the stored one, all or nothing."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from sqlalchemy import func, select

from penchant.items import Edit
from penchant.store import tables
from penchant.store.bulk.merging import Policy, Verdict
from penchant.store.catalogue import edit_within
from penchant.store.database import Store
from penchant.store.roster import Roster

_EDITS_A_STEP = 10_000


class _RollBack(Exception):
    pass


def merge_items(store: Store, edits: Iterable[Edit], policy: Policy) -> Counter[Verdict]:
    """Apply one edit for each item. One that was deleted here comes back only if the policy is to replace."""
    verdicts: Counter[Verdict] = Counter()
    edits = iter(edits)
    with suppress(_RollBack), store.change() as change:
        known, applied = change.state.item_count, 0
        while step := list(islice(edits, _EDITS_A_STEP)):
            roster = Roster(change, tables.items, [edit.id for edit in step])
            deleted = set() if policy.disputed == "replace" else roster.erased_at.keys() - roster.keys.keys()
            applied += len(edit_within(change, [edit for edit in step if edit.id not in deleted]))
            verdicts["disputed"] += len(deleted)
        now = change.revision
        written = select(func.count()).where(tables.items.c.revision == now)
        changed = change.connection.execute(written).scalar_one()
        verdicts["added"] = change.state.item_count - known
        verdicts["replaced"], verdicts["same"] = changed - verdicts["added"], applied - changed
        if policy.dry_run or not changed:
            raise _RollBack
    return verdicts
