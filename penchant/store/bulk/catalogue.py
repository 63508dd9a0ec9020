"""Merging a whole catalogue into the stored one, all or nothing.

Edits are judged before the write lock is taken. Only those that change something wait for it, in a file.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import TemporaryFile

import orjson

from penchant import ids
from penchant.items import Edit
from penchant.store import tables
from penchant.store.bulk.merging import Policy, Verdict
from penchant.store.catalogue import edit_within, stored_items, to_row
from penchant.store.database import Change, Store
from penchant.store.roster import Roster
from penchant.store.state import read_state

_EDITS_A_STEP = 10_000


def merge_items(store: Store, edits: Iterable[Edit], policy: Policy) -> Counter[Verdict]:
    """Apply one edit for each item. One that was deleted here comes back only if the policy is to replace."""
    verdicts: Counter[Verdict] = Counter()
    with TemporaryFile() as waiting:
        with store.read() as connection:
            before = Change(connection, read_state(connection), ids.now())
            for step in _steps(edits):
                for edit, verdict in _judge(before, step, policy):
                    verdicts[verdict] += 1
                    if verdict in ("added", "replaced"):
                        waiting.write(orjson.dumps((edit.id, edit.fields)) + b"\n")
        if waiting.tell() and not policy.dry_run:
            waiting.seek(0)
            with store.change() as change:
                for step in _steps(Edit(*orjson.loads(line)) for line in waiting):
                    # An item may have been deleted since it was judged.
                    deleted = _kept_out(Roster(change, tables.items, [edit.id for edit in step]), policy)
                    edit_within(change, [edit for edit in step if edit.id not in deleted])
    return verdicts


def _judge(change: Change, edits: list[Edit], policy: Policy) -> Iterator[tuple[Edit, Verdict]]:
    roster = Roster(change, tables.items, [edit.id for edit in edits])
    stored, deleted = stored_items(change, roster), _kept_out(roster, policy)
    for edit in edits:
        if edit.id in roster.keys:
            item = stored[roster.keys[edit.id]]
            yield edit, "same" if to_row(edit.apply(item)) == to_row(item) else "replaced"
        else:
            yield edit, "disputed" if edit.id in deleted else "added"


def _kept_out(roster: Roster, policy: Policy) -> set[str]:
    return set() if policy.disputed == "replace" else roster.erased_at.keys() - roster.keys.keys()


def _steps(edits: Iterable[Edit]) -> Iterator[list[Edit]]:
    rest = iter(edits)
    return iter(lambda: list(islice(rest, _EDITS_A_STEP)), [])
