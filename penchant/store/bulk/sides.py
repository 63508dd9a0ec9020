"""The users or the items of an import: from their positions in its list of ids to their keys."""

from collections.abc import Iterator, Sequence
from itertools import islice

from sqlalchemy import BigInteger, Column, Connection, Integer, MetaData, Table

from penchant.store.bulk.staging import analyze
from penchant.store.database import Change
from penchant.store.id_allocator import IdAllocator
from penchant.store.sets import upsert

# An allocator takes a few hundred bytes for each id.
_IDS_A_STEP = 20_000


class StagedIds:
    """Keeps the temporary table `penchant_{name}_keys`, where `n` is a staged row's `{name}_n`."""

    def __init__(self, connection: Connection, name: str, id_table: Table, ids: Sequence[str]) -> None:
        self.name, self.id_table = name, id_table
        self._connection, self._ids = connection, ids
        self._staged: Sequence[int] = range(len(ids))
        self._keys = Table(
            f"penchant_{name}_keys",
            MetaData(),
            Column("n", Integer, primary_key=True, autoincrement=False),
            Column("key", Integer),
            Column("erased_at", BigInteger),
            prefixes=["TEMPORARY"],
            postgresql_on_commit="DROP",
        )
        self._keys.create(connection)

    def look_up(self, change: Change) -> bool:
        """Note the key and the erasure of each id that has either. Return whether any has."""
        self._connection.execute(self._keys.delete())
        any_known = False
        for part, allocator in self._allocators(change):
            found = ((n, allocator.key(id), allocator.erased_at.get(id)) for n, id in part)
            rows = [row for row in found if row[1] is not None or row[2] is not None]
            upsert(self._connection, self._keys, ("n", "key", "erased_at"), rows)
            any_known |= bool(rows)
        analyze(self._connection, self._keys.name)
        return any_known

    def forget_unstaged(self) -> None:
        query = f"SELECT DISTINCT {self.name}_n FROM penchant_staged ORDER BY 1"
        self._staged = self._connection.exec_driver_sql(query).scalars().all()

    def give_keys(self, change: Change) -> str:
        """Create or stamp each id, and return the SQL for a staged row's key."""
        keys: list[int] = []
        for part, allocator in self._allocators(change):
            keys += [allocator.touch(id) for _, id in part]
            allocator.save()
        # A run of new ids, as in any first import, needs no join.
        offset = keys[0] - self._staged[0]
        if all(key - n == offset for n, key in zip(self._staged, keys, strict=True)):
            return f"s.{self.name}_n + {offset}"
        rows = zip(self._staged, keys, strict=True)
        while step := list(islice(rows, _IDS_A_STEP)):
            upsert(self._connection, self._keys, ("n", "key"), step)
        analyze(self._connection, self._keys.name)
        return f"{self.name[0]}.key"

    def _allocators(self, change: Change) -> Iterator[tuple[list[tuple[int, str]], IdAllocator]]:
        is_empty = getattr(change.state, f"{self.name}_count") == 0
        for start in range(0, len(self._staged), _IDS_A_STEP):
            part = [(n, self._ids[n]) for n in self._staged[start : start + _IDS_A_STEP]]
            yield part, IdAllocator(change, self.id_table, () if is_empty else [id for _, id in part])
