"""The open database, and its three kinds of transaction."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, update
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from penchant import ids
from penchant.errors import PenchantError, Unavailable
from penchant.scale import Scale
from penchant.settings import Settings
from penchant.store import tables
from penchant.store.engines import database_url, make_engine, sqlite_file
from penchant.store.file_lock import FileLock
from penchant.store.state import State, read_state

PATIENT_SECONDS = 300.0

_SAVE_STATE = update(tables.state)


@dataclass(slots=True)
class Change:
    """A write transaction. `state` already has the new revision, and is saved with the commit."""

    connection: Connection
    state: State
    now: int

    @property
    def revision(self) -> int:
        return self.state.revision

    def continues(self, earlier: State) -> bool:
        """Whether the database still has the history that led to `earlier`."""
        return self.state.epoch == earlier.epoch

    def require_history_of(self, earlier: "Change") -> None:
        """Keys and revisions that were read before a restore mean something else after it."""
        if not self.continues(earlier.state):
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
        self.lock = FileLock(self.file) if self.file else None
        self.location = str(self.file or url.set(drivername="postgresql", query={}))
        self.engine = make_engine(url, timeout)
        self._settings, self._timeout = settings, timeout
        self._patient: Store | None = None
        self._begin_writing = "BEGIN IMMEDIATE" if self.file else "BEGIN ISOLATION LEVEL READ COMMITTED"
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

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Lend a connection on which each statement is a transaction of its own."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (DataError, IntegrityError, ProgrammingError):
            raise
        except DBAPIError as error:
            raise Unavailable.because(error.orig) from error

    def fetch_one(self, sql: str) -> object:
        """Return the first row of a query, straight from the driver and at a fifth of the usual cost."""
        try:
            with closing(self.engine.raw_connection()) as pooled:
                try:
                    return pooled.execute(sql).fetchall()[0]
                except self.engine.dialect.loaded_dbapi.Error:
                    # If the server has gone, the other connections are dead too.
                    pooled.invalidate()
                    self.engine.dispose()
                    raise
        except self.engine.dialect.loaded_dbapi.Error as error:
            raise Unavailable.because(error) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Lend a connection that sees the data as it is at its first query. It holds up no writer."""
        begin = "BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self.connect() as connection, _transaction(connection, begin):
            yield connection

    @contextmanager
    def change(self, connection: Connection | None = None) -> Iterator[Change]:
        """Take the write lock and the next revision. When the block ends, its writes are on disk.

        Pass a connection from `connect` to use the temporary tables that were filled on it.
        """
        with self.write(connection) as writing:
            state = read_state(writing, lock=True)
            change = Change(writing, state._replace(revision=state.revision + 1), ids.now())
            yield change
            writing.execute(_SAVE_STATE, change.state._asdict())

    @contextmanager
    def write(self, connection: Connection | None = None) -> Iterator[Connection]:
        """Open a transaction for what workers need not notice, such as the trainer's lease."""
        with (
            nullcontext(connection) if connection else self.connect() as writing,
            self.turn_to_write(),
            _transaction(writing, self._begin_writing),
        ):
            yield writing

    def turn_to_write(self) -> AbstractContextManager[None]:
        return self.lock.hold(self._timeout) if self.lock else nullcontext()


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
