"""Opening a database: an empty one is set up, an older one is upgraded on request, a newer one is refused."""

import secrets
import uuid

from sqlalchemy import (
    Column,
    Connection,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    func,
    insert,
    inspect,
    select,
)
from sqlalchemy.exc import DBAPIError

from penchant import times
from penchant.errors import DatabaseLost, PenchantError, Unavailable
from penchant.settings import Settings
from penchant.store import tables
from penchant.store.database import Store
from penchant.store.scales import adopt_scale
from penchant.store.sqlite import back_up, create_file

# Alembic's own table, which is read without Alembic because importing that slows every command.
_schema = Table(
    tables.SCHEMA_TABLE,
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name=f"{tables.SCHEMA_TABLE}_pkc"),
)
_MIGRATIONS = "penchant.migrations:."
_MIGRATION_LOCK = int.from_bytes(b"penchant")


def open_store(
    settings: Settings, *, timeout: float | None = None, upgrade: bool = False, create: bool = True
) -> Store:
    """Open the database. Any number of processes may do so at once, also with `upgrade`.

    A process that may be restarted while a service runs passes `create=False`, so that it puts no empty
    database in the place of a lost one.
    """
    store = Store(settings, timeout)
    try:
        if store.file and create:
            create_file(store.file)
        with store.connect() as connection:
            schema = _stored_schema(connection)
        if schema is None and not create:
            raise DatabaseLost("its tables are gone")
        if schema != tables.SCHEMA:
            with Store(settings) as patient:
                _bring_up_to_date(patient, upgrade)
        if settings.rating_scale:
            adopt_scale(store, settings.rating_scale)
        return store
    except (Unavailable, DBAPIError, OSError) as error:
        store.close()
        root: BaseException = error
        while root.__cause__:
            root = root.__cause__
        cause = str(root).partition("\n")[0].removeprefix(Unavailable.PREFIX).rstrip(".")
        setting = "PENCHANT_DATABASE_URL" if settings.database_url else "PENCHANT_DATA_DIR"
        raise Unavailable(f"Cannot open the database {store.location}: {cause}. Check {setting}.") from error
    except PenchantError:
        store.close()
        raise


def _stored_schema(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_schema.name):
        return None
    return connection.scalar(select(_schema))


def _refuse_newer(schema: str) -> None:
    # Migrations are numbered, so their names sort by age.
    if schema > tables.SCHEMA:
        raise PenchantError(
            f"The database has schema {schema}, and this Penchant knows only up to {tables.SCHEMA}. "
            "Upgrade Penchant, or restore a backup from before the migration."
        )


def _bring_up_to_date(store: Store, upgrade: bool) -> None:
    with store.write() as connection:
        if not store.file:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        schema = _stored_schema(connection)
        if schema is None:
            _create_tables(connection)
        elif schema != tables.SCHEMA:
            _refuse_newer(schema)
            if not upgrade:
                raise PenchantError(f"The database has the older schema {schema}. Run `penchant migrate`.")
            if store.file:
                back_up(store.file, store.file.with_name(f"before-schema-{tables.SCHEMA}-{times.now()}.db"))
            run_migrations(connection, tables.SCHEMA)


def _create_tables(connection: Connection) -> None:
    tables.metadata.create_all(connection, checkfirst=False)
    _schema.create(connection)
    connection.execute(insert(_schema).values(version_num=tables.SCHEMA))
    connection.execute(insert(tables.state).values(id=1, epoch=str(uuid.uuid4()), secret=secrets.token_hex()))
    connection.execute(insert(tables.trainer).values(id=1))


def run_migrations(connection: Connection, schema: str) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", _MIGRATIONS)
    upgrade(config, schema)
