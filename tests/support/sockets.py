"""HTTP written by hand, for what no ordinary client sends."""

import json
import socket
from contextlib import contextmanager, suppress
from http.client import parse_headers
from pathlib import Path
from types import SimpleNamespace

LIVE = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(line, key, *headers):
    common = ["Host: localhost", f"Authorization: Bearer {key}", "Content-Type: application/json"]
    return "\r\n".join([f"{line} HTTP/1.1", *common, *headers, "", ""]).encode()


def request(line, key, body=b"", *headers):
    return head(line, key, f"Content-Length: {len(body)}", *headers) + body


class Wire(socket.socket):
    """A connection to a server, which takes in little that has not been asked for."""

    def __init__(self, server):
        super().__init__()
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.settimeout(60)
        self.connect(("127.0.0.1", server.port))
        self.answers = self.makefile("rb")

    def close(self):
        self.answers.close()
        super().close()

    def answer(self):
        """Return the next answer's status, and its JSON if it has any."""
        status = int(self.answers.readline().split()[1])
        length = int(parse_headers(self.answers).get("content-length", 0))
        return status, json.loads(self.answers.read(length) or "null")

    def offer(self, data, seconds=0.0):
        """Send as much as the server takes without a longer pause than `seconds`."""
        self.settimeout(seconds)
        rest = memoryview(data)
        with suppress(OSError):
            while rest:
                rest = rest[self.send(rest) :]
        self.settimeout(60)

    def is_open(self):
        """Whether the state is ESTABLISHED, whatever is still unread."""
        return self.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) == b"\1"


@contextmanager
def memory_growth(server):
    """Afterwards, `mebibytes` is how far the worker's resident memory rose at most. It needs Linux."""
    process = Path(f"/proc/{server.popen.pid}")

    def peak():
        return int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    (process / "clear_refs").write_text("5")
    before, growth = peak(), SimpleNamespace()
    yield growth
    growth.mebibytes = peak() - before
