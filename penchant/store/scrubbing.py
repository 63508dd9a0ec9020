"""Clearing SQLite's files of erased ids.

A deletion overwrites a row, but only in the log at first. It also misses the copies that SQLite leaves in the
unused part of a page when it moves rows to another, which is the case for about one id in fifty.
"""

from penchant.store import tables
from penchant.store.database import Store
from penchant.store.state import read_state

# Writers wait while a table is written anew, which for this many rows takes a few tenths of a second.
MOST_ROWS_REWRITTEN = 100_000


class Scrubber:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._erasures = store.erasures
        # An earlier process may have died just after an erasure.
        self._is_log_due = True

    @property
    def is_due(self) -> bool:
        return self._is_log_due or self._erasures != self._store.erasures

    def scrub(self) -> None:
        """Do what is due. That stays so while an older read needs the log."""
        if (erasures := self._store.erasures) != self._erasures:
            self._rewrite_ids()
            self._erasures = erasures
        self._is_log_due = not self._store.empty_log()

    def _rewrite_ids(self) -> None:
        with self._store.write() as connection:
            state = read_state(connection)
            for table, rows in (tables.users, state.user_count), (tables.items, state.item_count):
                if rows <= MOST_ROWS_REWRITTEN:
                    connection.exec_driver_sql(
                        f"CREATE TEMPORARY TABLE penchant_kept AS SELECT * FROM {table}"
                    )
                    connection.exec_driver_sql(f"DELETE FROM {table}")
                    connection.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM penchant_kept")
                    connection.exec_driver_sql("DROP TABLE penchant_kept")
