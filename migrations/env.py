"""Alembic's environment.

Penchant migrates inside a transaction that it holds, and passes the connection in. The `alembic` command
only writes and checks revisions, on a scratch database in memory, so it never opens anybody's data.
"""

import warnings
from typing import Any, Literal

from alembic import command, context, util
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import Connection, False_, create_engine

from penchant.store import tables


def run(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=tables.metadata,
        version_table=tables.SCHEMA_TABLE,
        process_revision_directives=number_next,
        render_item=render_false,
    )
    context.run_migrations()


def number_next(_context: MigrationContext, _revision: object, scripts: list[Any]) -> None:
    scripts[0].rev_id = f"{int(context.script.get_current_head() or 0) + 1:04}"


def render_false(kind: str, item: Any, _context: object) -> str | Literal[False]:
    """Alembic would write SQLite's 0, which PostgreSQL refuses as a boolean's default."""
    is_false = kind == "server_default" and isinstance(getattr(item, "arg", None), False_)
    return "sa.false()" if is_false else False


def run_on_scratch_database() -> None:
    with create_engine("sqlite://").begin() as connection, warnings.catch_warnings():
        # SQLAlchemy cannot read SQLite's indexes on expressions. A test compares them.
        warnings.filterwarnings("ignore", ".*expression-based index")
        scratch = MigrationContext.configure(connection, opts={"version_table": tables.SCHEMA_TABLE})
        with Operations.context(scratch):
            for revision in reversed(list(context.script.walk_revisions())):
                revision.module.upgrade()
        scratch.stamp(context.script, "head")
        run(connection)


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
elif context.config.cmd_opts and context.config.cmd_opts.cmd[0] in (command.revision, command.check):
    run_on_scratch_database()
else:
    raise util.CommandError("Alembic only writes and checks revisions here. Use `penchant migrate`.")
