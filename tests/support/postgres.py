"""A real PostgreSQL on loopback, started from the local binaries."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest

from tests.support.programs import missing
from tests.support.servers import free_port


def find_binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = debian[-1] if debian else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else missing("PostgreSQL's binaries (Debian: postgresql)")


class Postgres:
    def __init__(self, durable=False):
        self.binaries = find_binaries()
        self.port = free_port()
        self.durable = durable
        self.folder = Path(tempfile.mkdtemp(prefix="penchant-postgres-"))
        # PostgreSQL refuses to run as root.
        self.owner = "postgres" if os.geteuid() == 0 else None
        if self.owner:
            shutil.chown(self.folder, self.owner)

    def __enter__(self):
        self._run(
            "initdb", "--username=penchant", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *exception):
        with suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync={'on' if self.durable else 'off'}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        """Stop as a crash would, without a goodbye to the clients."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    @contextmanager
    def frozen(self):
        """Keep the connections open, and answer nothing."""
        server = psutil.Process(int((self.folder / "data/postmaster.pid").read_text().split()[0]))
        server.suspend()
        processes = [*server.children(), server]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def url(self, database):
        return f"postgresql://penchant@127.0.0.1:{self.port}/{database}"

    @contextmanager
    def database(self):
        """Yield the URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def standby(self, url):
        """Copy a database that nobody is connected to. Return a function that puts the copy in its place."""
        name = url.rpartition("/")[2]
        self.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")

        def fail_over():
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")
            self.execute(f"ALTER DATABASE {name}_copy RENAME TO {name}")

        return fail_over

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self.binaries / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.owner, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.fixture(scope="session")
def postgres():
    """The server that this process's tests share. A test that stops or freezes one starts its own."""
    with Postgres() as server:
        yield server
