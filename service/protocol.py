"""uvicorn's HTTP, with a limit on a request's head, and problem documents for what it cannot parse."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from service.connection import Connection
from service.problems import Problem

# The parser's own limit.
_ADDRESS_BYTES = 64 << 10
# The parser keeps a head of any size, and does so before any key is checked.
_HEAD_BYTES = 512 << 10

_LONG_ADDRESS = Problem(
    414, "The address is longer than 64 KiB. POST /rank and /recommend take filters in a body."
)
_LONG_HEAD = Problem(431, "The request's headers are larger than 512 KiB.")
_NOT_HTTP = Problem(400, "This is not valid HTTP. In an address, percent-encode spaces and all but ASCII.")


class Protocol(Connection):
    url = b""
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:
            self._head_bytes = 0
        else:
            self._head_bytes += len(data)
            if self._head_bytes > _HEAD_BYTES and not self.transport.is_closing():
                self._refuse(_LONG_HEAD)

    def send_400_response(self, msg: str) -> None:
        self._refuse(_NOT_HTTP)

    def _refuse(self, problem: Problem) -> None:
        response = (_LONG_ADDRESS if len(self.url) >= _ADDRESS_BYTES else problem).response()
        headers = [b"%s: %s\r\n" % header for header in [*response.raw_headers, (b"connection", b"close")]]
        self.transport.write(b"".join([STATUS_LINE[response.status_code], *headers, b"\r\n", response.body]))
        self.transport.close()
