"""Real `penchant` commands and server processes, driven as a user drives them."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

PENCHANT = Path(sys.executable).with_name("penchant")
# A first start compiles every kernel, perhaps on a busy machine.
PATIENCE = 240


def wait_for(condition, seconds=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Process:
    """A running `penchant` command, in a process group of its own, with its output in a file."""

    def __init__(self, arguments, env, folder):
        self._output = folder / f"{arguments[0]}-{secrets.token_hex(4)}.log"
        with self._output.open("wb") as output:
            self.popen = subprocess.Popen(
                [PENCHANT, *map(str, arguments)],
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def output(self):
        return self._output.read_text()

    def logs(self):
        whole_lines = self.output().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if line.startswith("{")]

    def stop(self):
        """Ask the command to end, and return its exit status."""
        self.popen.terminate()
        return self.popen.wait(PATIENCE)

    def kill(self):
        """kill -9 the command and its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


class Server(Process):
    """`penchant serve`. `http` is a client that sends the installation's key."""

    def __init__(self, options, env, folder, port):
        super().__init__(["serve", "--port", port, *options], env, folder)
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.http = self.client(env.get("PENCHANT_API_KEY", "").strip())

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, **options)

    def ok(self, method, path, body=None, **params):
        """Return the JSON of an answer that has to succeed."""
        response = self.http.request(method, path, json=body, params=params or None)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def is_ready(self):
        return self.answers("/health/ready")

    def answers(self, path):
        assert self.popen.poll() is None, f"The server ended:\n{self.output()}"
        try:
            return self.http.get(path).is_success
        except httpx.TransportError:
            return False

    def kill(self):
        super().kill()
        self.http.close()


class Installation:
    """An empty data folder, and the commands that act on it. Leaving the `with` block kills them all.

    Settings are given by their names in lower case, as in `database_url=...`. None unsets one.
    """

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.data_dir = folder / "data"
        self.key = secrets.token_urlsafe(32)
        self.settings = {"data_dir": self.data_dir, "api_key": self.key} | settings
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()

    @property
    def env(self):
        # An inherited PENCHANT_DATABASE_URL would send test ratings into somebody's real data.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PENCHANT_")}
        chosen = {name: value for name, value in self.settings.items() if value is not None}
        return inherited | {f"PENCHANT_{name.upper()}": str(value) for name, value in chosen.items()}

    def run(self, *arguments, check=True, input=""):
        """Run a command to its end, and return the CompletedProcess."""
        done = subprocess.run(
            [PENCHANT, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and done.returncode), f"{arguments} failed:\n{done.stdout}{done.stderr}"
        return done

    def start(self, *arguments):
        """Start a command, such as `trainer`, in the background."""
        self._processes.append(Process(arguments, self.env, self.folder))
        return self._processes[-1]

    def serve(self, *options, port=None, until="/health/ready"):
        """Start `penchant serve`, and return when it is ready."""
        server = Server(options, self.env, self.folder, port or free_port())
        self._processes.append(server)
        wait_for(lambda: server.answers(until))
        return server


@pytest.fixture
def installation(tmp_path):
    with Installation(tmp_path / "installation") as empty:
        yield empty
    # pytest shows this beside a failure.
    for log in empty.folder.glob("*.log"):
        print(log.read_text())
