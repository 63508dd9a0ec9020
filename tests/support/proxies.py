"""Real reverse proxies on loopback, configured from the project's own text."""

import re
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import find_program
from tests.support.repository import ROOT
from tests.support.servers import free_port, wait_for

NAIVE = "location /recs/ { proxy_pass http://127.0.0.1:8000/; }"


class Proxy(NamedTuple):
    url: str


def documented_recipe():
    return re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]


@contextmanager
def nginx(recipe, server):
    """`recipe` goes in a `server` block, and serves 127.0.0.1:8000 below /recs."""
    program = find_program("nginx", "Debian: nginx")
    port = free_port()
    folders = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
    configuration = f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(folders)}
            server {{
                listen 127.0.0.1:{port};
                {recipe.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")}
            }}
        }}"""
    with _running([program, "-e", "stderr", "-p", ".", "-c", "configuration"], configuration, port):
        yield Proxy(f"http://127.0.0.1:{port}/recs")


@contextmanager
def caddy(server):
    """The scale override's proxy, with `server` as its one replica."""
    program = find_program("caddy", "conda-forge: caddy")
    port = free_port()
    configuration = (ROOT / "deploy/Caddyfile").read_text().replace(":8000 {", f":{port} {{")
    configuration = configuration.replace("0.0.0.0", "127.0.0.1")
    configuration = re.sub(r"dynamic a api 8000 \{[^}]*\}", f"to 127.0.0.1:{server.port}", configuration)
    with _running(
        [program, "run", "--adapter", "caddyfile", "--config", "configuration"], configuration, port
    ):
        yield Proxy(f"http://127.0.0.1:{port}")


@contextmanager
def _running(command, configuration, port):
    def is_listening():
        assert process.poll() is None, f"{command[0]} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "configuration").write_text(configuration)
        with subprocess.Popen(command, cwd=folder, env={"HOME": folder}) as process:
            try:
                wait_for(is_listening)
                yield
            finally:
                process.kill()
