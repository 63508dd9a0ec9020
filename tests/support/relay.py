"""A TCP relay on loopback that can fail in the middle of a transfer."""

import math
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target, self.allowance = ("127.0.0.1", port), math.inf
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()

    @contextmanager
    def failing(self, after_bytes):
        self.allowance = after_bytes
        yield
        self.allowance = math.inf


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with suppress(OSError), socket.create_connection(relay.target) as far:
            other = {self.request: far, far: self.request}
            while data := (source := select(list(other), [], [])[0][0]).recv(4096):
                relay.allowance -= len(data)
                if relay.allowance < 0:
                    return
                other[source].sendall(data)
