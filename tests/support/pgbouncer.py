"""A real PgBouncer in transaction mode, on loopback."""

import subprocess
from contextlib import contextmanager, suppress

import psycopg

from tests.support.programs import find_program
from tests.support.servers import free_port, wait_for


@contextmanager
def pgbouncer(postgres, url, pool_size):
    """Yield the URL that leads to the same database through a pool of that many connections."""
    program = find_program("pgbouncer", "Debian: pgbouncer")
    port = free_port()
    settings = postgres.folder / f"pgbouncer-{port}.ini"
    settings.write_text(f"""
[databases]
* = host=127.0.0.1 port={postgres.port} user=penchant
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
server_round_robin = 1
""")
    pooled = url.replace(f":{postgres.port}/", f":{port}/")

    def answers():
        assert process.poll() is None
        with suppress(psycopg.OperationalError), psycopg.connect(pooled):
            return True

    with subprocess.Popen([program, "--quiet", settings], user=postgres.owner) as process:
        try:
            wait_for(answers)
            yield pooled
        finally:
            process.kill()
