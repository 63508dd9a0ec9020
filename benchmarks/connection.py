"""HTTP with next to no work in the client, which would otherwise hide the differences."""

import json
import socket
from time import perf_counter


class Refused(SystemExit):
    """A request that had to succeed did not."""


def request(key, line, body=None):
    """Return the bytes of a request, such as `GET /popular`."""
    content = "" if body is None else json.dumps(body, separators=(",", ":"))
    headers = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json"
    return f"{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()


class Connection:
    def __init__(self, port, key):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._answers = self._socket.makefile("rb")
        self._key = key

    def seconds_for(self, line, body=None):
        message = request(self._key, line, body)
        started = perf_counter()
        self._socket.sendall(message)
        status, length = self._answers.readline(), 0
        while header := self._answers.readline().strip():
            if header.startswith(b"content-length:"):
                length = int(header.partition(b":")[2])
        answer = self._answers.read(length)
        seconds = perf_counter() - started
        if b" 20" not in status:
            raise Refused(f"{line}: {answer.decode() or 'no answer'}")
        return seconds
