"""A real S3 server on loopback: SeaweedFS's `weed`."""

import json
import secrets
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.programs import find_program
from tests.support.servers import wait_for

_PARTS = ["master", "volume", "filer", "s3"]


class S3:
    """`env` has the variables that lead a client to this server and to no other."""

    def __init__(self, folder):
        self._weed = find_program("weed", "conda-forge: seaweedfs")
        self._folder = folder
        with ExitStack() as probes:
            names = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
            servers = {name: probes.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names}
            self._ports = {name: server.getsockname()[1] for name, server in servers.items()}
        self.port = self._ports["s3.port"]
        self.env = {
            "AWS_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "penchant",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(),
            "AWS_REGION": "us-east-1",
        }
        credentials = {"accessKey": "penchant", "secretKey": self.env["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "penchant", "credentials": [credentials], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        options = {
            "ip": "127.0.0.1",
            "dir": self._folder,
            "s3.config": self._folder / "s3.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            **self._ports,
        }
        command = [self._weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        try:
            wait_for(self._takes_writes, 120)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self._process.kill()
        self._process.wait()
        for port in self._ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()

    def client(self, url="s3://snapshots"):
        config = {name.lower(): value for name, value in self.env.items()}
        options = {"allow_http": True, "timeout": "10s"}
        return S3Store.from_url(url, config=config, client_options=options, retry_config={"max_retries": 0})

    @contextmanager
    def hiding_absence(self):
        """Yield an endpoint for reading that says 403 for 404, as Amazon's does without s3:ListBucket."""
        port = self.port

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with closing(HTTPConnection("127.0.0.1", port)) as server:
                    server.request(self.command, self.path, headers=self.headers)
                    answer = server.getresponse()
                    self.send_response_only(403 if answer.status == 404 else answer.status)
                    for header in [*answer.getheaders(), ("Connection", "close")]:
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(answer.read())

            def do_HEAD(self):
                self.do_GET()

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
            threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
            try:
                yield f"http://127.0.0.1:{proxy.server_port}"
            finally:
                proxy.shutdown()

    def _takes_writes(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        # SeaweedFS makes the bucket at the first write. Later writes may wait until it is 15 seconds old.
        with suppress(BaseError, FileNotFoundError):
            return self.client().put("probe", b"ready")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The server, with this process and its children pointed at it. `s3.url` is the test's own prefix."""
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    s3_server.url = f"s3://snapshots/{secrets.token_hex(4)}"
    return s3_server
