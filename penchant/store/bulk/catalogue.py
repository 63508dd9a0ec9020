"""Merging a whole catalogue into the stored one, all or nothing.

Edits are compared before the write lock is taken. Only those that change something wait for it, in a file,
each with the row that it gives. They are applied again if the item is new, or was edited in between.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import orjson

from penchant.items import Edit, Fields, to_item, to_row
from penchant.store import tables
from penchant.store.bulk.merging import MergeResult, Policy
from penchant.store.catalogue import (
    applied,
    edit_within,
    edited_since,
    save_rows,
    stored_rows,
)
from penchant.store.database import Change, Store
from penchant.store.id_allocator import IdAllocator

_EDITS_A_STEP = 10_000
# An edit's id and fields, and its row if the item exists.
_Pending: TypeAlias = tuple[str, Fields, list[Any] | None]


def merge_items(store: Store, edits: Iterable[Edit], policy: Policy) -> Counter[MergeResult]:
    """Apply one edit for each item. One that was deleted here comes back only if the policy is to replace."""
    counts: Counter[MergeResult] = Counter()
    with TemporaryFile() as waiting:
        with store.read() as connection:
            before = Change.preview(connection)
            for step in _steps(edits):
                if pending := _compare(before, step, policy, counts):
                    waiting.write(orjson.dumps(pending) + b"\n")
        if waiting.tell() and not policy.dry_run:
            waiting.seek(0)
            with store.change() as change:
                change.require_timeline_of(before.state)
                edited = edited_since(change, before.revision)
                for line in waiting:
                    _write(change, orjson.loads(line), edited, policy)
    return counts


def _compare(
    change: Change, edits: list[Edit], policy: Policy, counts: Counter[MergeResult]
) -> list[_Pending]:
    allocator = IdAllocator(change, tables.items, [edit.id for edit in edits])
    stored, deleted = stored_rows(change, allocator), _kept_out(allocator, policy)
    pending: list[_Pending] = []
    for edit in edits:
        row = None
        result: MergeResult = "conflict" if edit.id in deleted else "added"
        if (key := allocator.keys.get(edit.id)) is not None:
            row = to_row(applied(edit, to_item(stored[key]), change.now))
            result = "same" if row == stored[key] else "replaced"
        counts[result] += 1
        if result in ("added", "replaced"):
            pending.append((edit.id, edit.fields, row))
    return pending


def _write(change: Change, pending: list[_Pending], edited: set[int], policy: Policy) -> None:
    save_rows(change, [row for _, _, row in pending if row and row[0] not in edited])
    if edits := [Edit(id, fields) for id, fields, row in pending if not row or row[0] in edited]:
        allocator = IdAllocator(change, tables.items, [edit.id for edit in edits])
        deleted = _kept_out(allocator, policy)
        edit_within(change, allocator, [edit for edit in edits if edit.id not in deleted])


def _kept_out(allocator: IdAllocator, policy: Policy) -> set[str]:
    return set() if policy.on_conflict == "replace" else allocator.erased_at.keys() - allocator.keys.keys()


def _steps(edits: Iterable[Edit]) -> Iterator[list[Edit]]:
    rest = iter(edits)
    return iter(lambda: list(islice(rest, _EDITS_A_STEP)), [])
