"""The open database, and its three kinds of transaction."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, update
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from penchant.errors import DatabaseLost, PenchantError, Unavailable
from penchant.scale import Scale
from penchant.settings import Settings
from penchant.store import commit_log, tables
from penchant.store.engines import database_url, make_engine, shown, sqlite_file
from penchant.store.sqlite import SqliteFile
from penchant.store.state import State, read_state, read_state_and_time

PATIENT_SECONDS = 300.0

_SAVE_STATE = update(tables.state)
# The server, the database or the role may have this off, and a crash would then lose acknowledged writes.
_DURABLY = (
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
)
# How the drivers say that the database or its tables are not there. Neither gives these a code of their own.
_LOSS = re.compile(
    r"no such (table|column)|unable to open|not a database|readonly|database .* does not exist"
)
_UNDEFINED_TABLE, _UNDEFINED_COLUMN, _NOT_PERMITTED = "42P01", "42703", "42501"


@dataclass(slots=True)
class Change:
    """A write transaction. `state` already has the new revision, and is saved with the commit."""

    connection: Connection
    state: State
    now: int
    before: State

    @classmethod
    def preview(cls, connection: Connection) -> Self:
        """Return what a change would start from now, for work that is done ahead of the write lock."""
        state, now = read_state_and_time(connection)
        return cls(connection, state, now, state)

    @property
    def revision(self) -> int:
        return self.state.revision

    def continues(self, earlier: State) -> bool:
        """Whether the database still has the timeline that led to `earlier`."""
        return commit_log.continues(self.connection, self.before, earlier)

    def require_timeline_of(self, earlier: State) -> None:
        """Keys and revisions that were read before a restore mean something else after it."""
        if not self.continues(earlier):
            raise PenchantError("The database was restored meanwhile, so nothing was changed. Try again.")

    def count_events(self, count: int) -> None:
        """Tell the trainer how many ratings, deletions or seen events this transaction wrote."""
        self.state = self.state._replace(event_count=self.state.event_count + count)

    def set_scale(self, scale: Scale) -> None:
        self.state = self.state._replace(scale_low=scale.low, scale_high=scale.high)

    def request_training(self) -> None:
        self.state = self.state._replace(training_request=self.revision)


class Store:
    """A pool of connections, safe to share between threads. `opening.open_store` gives a checked one.

    With a `timeout`, a wait for the write lock or for PostgreSQL ends in Unavailable after that many seconds.
    """

    def __init__(self, settings: Settings, timeout: float | None = None) -> None:
        url = database_url(settings)
        self.file = sqlite_file(url)
        self.sqlite = SqliteFile(self.file, timeout) if self.file else None
        self.lock = self.sqlite.lock if self.sqlite else None
        self.location = shown(url)
        self.engine = make_engine(url, self.sqlite, timeout)
        self.erasures = 0  # made through this object
        self._last_commit: State | None = None
        self._settings, self._timeout = settings, timeout
        self._patient: Store | None = None
        self._begin_writing = (
            "BEGIN IMMEDIATE" if self.file else f"BEGIN ISOLATION LEVEL READ COMMITTED; {_DURABLY}"
        )
        if timeout and not self.file:
            # The second limit takes the lock back from a client that froze or vanished with it.
            self._begin_writing += (
                f"; SET LOCAL lock_timeout = {900 * timeout:.0f}"
                f"; SET LOCAL idle_in_transaction_session_timeout = {2000 * settings.database_timeout:.0f}"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()
        if self.sqlite:
            self.sqlite.close()
        if self._patient:
            self._patient.close()

    def patient(self) -> "Store":
        """Return the same database for a statement that may scan a whole table, if it answers now."""
        if self._timeout is None or self._timeout >= PATIENT_SECONDS or self.file:
            return self
        self.state()
        self._patient = self._patient or Store(self._settings, PATIENT_SECONDS)
        return self._patient

    def state(self) -> State:
        with self.connect() as connection:
            return read_state(connection)

    def now(self) -> int:
        with self.connect() as connection:
            return read_state_and_time(connection)[1]

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Lend a connection on which each statement is a transaction of its own."""
        with self._reaching(), self.engine.connect() as connection:
            yield connection

    def fetch_one(self, sql: str) -> object:
        """Return the first row of a query, straight from the driver and at a fifth of the usual cost."""
        with self._reaching(), closing(self.engine.raw_connection()) as pooled:
            try:
                return pooled.execute(sql).fetchall()[0]
            except self.engine.dialect.loaded_dbapi.Error:
                # If the server has gone, the other connections are dead too.
                pooled.invalidate()
                self.engine.dispose()
                raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Lend a connection that sees the data as it is at its first query. It holds up no writer."""
        begin = "BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self.connect() as connection, _transaction(connection, begin):
            yield connection

    @contextmanager
    def change(self, connection: Connection | None = None) -> Iterator[Change]:
        """Take the write lock and the next revision. When the block ends, its writes are on disk.

        Pass the connection of a `session` to use its temporary tables. The writes then end with the session.
        """
        with self._writing(connection) if connection else self.write() as writing:
            before, now = read_state_and_time(writing, lock=True)
            change = Change(writing, commit_log.next_state(writing, before, self._last_commit), now, before)
            yield change
            self._last_commit = change.state
            commit_log.record(writing, change.state)
            writing.execute(_SAVE_STATE, change.state._asdict())

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open a transaction for what workers need not notice, such as the trainer's lease."""
        with self._session() as connection, self._writing(connection):
            yield connection

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Lend a connection for temporary tables and one `change`.

        A pooler such as PgBouncer keeps a connection to PostgreSQL for one transaction only, so there the
        whole session is one. It takes no lock before its change.
        """
        with self._session() as connection:
            try:
                yield connection
            finally:
                if self.sqlite:
                    # Closing it ends its settings, and gives its scratch space back.
                    connection.invalidate()

    def empty_log(self) -> bool:
        """Move SQLite's log into its file. Return False if a reader is in the way."""
        with self._reaching(), self.turn_to_write():
            return not self.sqlite or self.sqlite.checkpoint()

    def turn_to_write(self) -> AbstractContextManager[None]:
        return self.lock.hold(self._timeout) if self.lock else nullcontext()

    @contextmanager
    def _session(self) -> Iterator[Connection]:
        with (
            self.connect() as connection,
            nullcontext() if self.sqlite else _transaction(connection, self._begin_writing),
        ):
            yield connection

    @contextmanager
    def _writing(self, session: Connection) -> Iterator[Connection]:
        if not self.sqlite:
            yield session
            return
        self.sqlite.require_writable()
        with self.turn_to_write():
            with _transaction(session, self._begin_writing):
                yield session
            self.sqlite.require_same_files()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Turn a driver's error into Unavailable, unless it is a fault of the statement."""
        try:
            with self.sqlite.in_use(self.engine.dispose) if self.sqlite else nullcontext():
                yield
        except (DBAPIError, self.engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlstate", None)
            if code in (_UNDEFINED_TABLE, _UNDEFINED_COLUMN) or (not code and _LOSS.search(str(cause))):
                raise DatabaseLost.because(cause) from error
            if isinstance(error, DataError | IntegrityError | ProgrammingError) and code != _NOT_PERMITTED:
                raise
            raise Unavailable.because(cause) from error


@contextmanager
def _transaction(connection: Connection, begin: str) -> Iterator[None]:
    connection.exec_driver_sql(begin)
    try:
        yield
        connection.exec_driver_sql("COMMIT")
    except BaseException:
        if not connection.invalidated:
            # SQLite has already rolled back after some errors, such as a full disk.
            with suppress(DBAPIError):
                connection.exec_driver_sql("ROLLBACK")
        raise
