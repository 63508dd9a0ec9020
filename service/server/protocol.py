"""uvicorn's HTTP/1.1, with bounds on what one connection holds and on how long it may stall.

uvicorn parses all that arrives, however many requests wait, and has a deadline for idle connections only.
One client that reads nothing makes it hold over 200 MiB (`python -m benchmarks.plumbing`), before any API key
is checked. With these bounds that is under 10 MiB, and a request takes no more processor time.
"""

import asyncio
import socket
import struct
from contextlib import suppress
from time import perf_counter
from typing import Any, cast

import httptools
from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT, FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from penchant.ids import MAX_ID_LENGTH
from penchant.service import limits
from penchant.service.http.json_chunks import CHUNK_BYTES
from penchant.service.http.problems import Problem
from penchant.service.server.connections import Connections

# The parser cannot be paused, so it is given this much at a time: at most some fifty requests.
_SLICE_BYTES = 1 << 10
# After parsing for this long, a connection lets the others have their turn.
_TURN_SECONDS = 0.0001
# About what Python's objects for each take.
_REQUEST_BYTES, _HEADER_BYTES = 3 << 10, 128
# uvicorn takes long to decode a path. This is enough for three ids of four bytes a character.
_PATH_ESCAPES = 3 * 4 * MAX_ID_LENGTH

_LONG_PATH = Problem(414, f"The path is too long. An id has at most {MAX_ID_LENGTH} characters.")
_LONG_ADDRESS = Problem(
    414, "The address is longer than 64 KiB. POST /rank and /recommend take filters in a body."
)
_LONG_HEAD = Problem(431, f"The request's headers are larger than 512 KiB, or more than {limits.HEADERS:,}.")
_NOT_HTTP = Problem(400, "This is not valid HTTP. In an address, percent-encode spaces and all but ASCII.")
_STALLED = Problem(408, f"The rest of the request did not arrive within {limits.STALL_SECONDS} seconds.")


class _LongPath(Exception):
    pass


class PairedWrites:
    """A transport that holds a write back until the next one, or else until the loop's next turn.

    uvicorn writes a response's head and body apart. One system call for both saves 5 to 15% of a prediction.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._call_soon = loop.call_soon
        self._held = b""
        self.is_closing = transport.is_closing
        self.get_write_buffer_size = transport.get_write_buffer_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            # A request hears that its connection was closed only on the loop's next turn.
            if not self.is_closing():
                self._transport.write(self._held + data)
            self._held = b""
        else:
            self._held = data
            self._call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        if self._held:
            self.write(b"")


class _Flow(FlowControl):
    """Reads nothing more until what has been read is parsed."""

    def __init__(self, transport: asyncio.Transport) -> None:
        super().__init__(transport)
        self.unparsed = bytearray()
        self._has_ended = False

    def end_reading(self) -> None:
        self._has_ended = True
        self.unparsed.clear()
        self.pause_reading()

    def resume_reading(self) -> None:
        if self.read_paused and not (self.unparsed or self._has_ended):
            super().resume_reading()


class Protocol(HttpToolsProtocol):
    """`scope` is the request that is being parsed, and `cycle` the last whose head is whole.

    Both are dropped once they are done with, or an idle connection would keep a head and an answer.
    """

    flow: _Flow
    cycle: Any
    scope: Any

    def __init__(self, connections: Connections, **options: Any) -> None:
        super().__init__(**options)
        self._all = connections
        self.url, self.headers = b"", []
        self._running: RequestResponseCycle | None = None
        self._right = self._answered = self._drained = self._body_bytes = self._largest_head = 0
        # Bytes since the last of a body or of a request, so that a chunked body's trailers count too.
        self._head_bytes = 0
        self._is_in_body = self._is_parse_due = False
        self._last_progress: tuple[int, ...] | None = None
        self._stalled_seconds = self._last_answered = self.seconds_on_request = 0

    @property
    def right(self) -> int:
        return max(self._right, cast(int, self._running.scope.get("right", 0)) if self._running else 0)

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def buffered_bytes(self) -> int:
        return (
            len(self.flow.unparsed)
            + self._head_bytes
            + self._largest_head
            + len(self.headers) * _HEADER_BYTES
            + (len(self.pipeline) + self.is_busy) * _REQUEST_BYTES
            # A larger body that the route has taken over counts in its admission queue.
            + (min(self._body_bytes, CHUNK_BYTES) if self.is_busy else 0)
            + (len(self.cycle.body) if self.cycle else 0)
            + self.transport.get_write_buffer_size()
        )

    def tick(self) -> None:
        progress, unsent = self._progress(), self.transport.get_write_buffer_size()
        is_behind = progress and self._answered == self._last_answered
        self.seconds_on_request = self.seconds_on_request + 1 if is_behind else 0
        self._stalled_seconds = (
            self._stalled_seconds + 1 if progress and progress == self._last_progress else 0
        )
        self._last_answered, self._last_progress = self._answered, progress
        is_idle = self._answered and self.scope is None and not unsent
        if self._stalled_seconds < (limits.IDLE_SECONDS if is_idle else limits.STALL_SECONDS):
            return
        if unsent:
            self.abort()
        elif self.scope is None:
            self.transport.close()
        else:
            self._refuse(_STALLED)

    def abort(self) -> None:
        # Without this the kernel goes on offering what is unsent.
        with suppress(OSError, AttributeError):
            own = self.transport.get_extra_info("socket")
            own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, PairedWrites(transport, self.loop)))
        self.flow = _Flow(transport)
        self._all.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        # uvicorn tells only `cycle`, which may be one that waits in the pipeline.
        self.cycle = self._running
        super().connection_lost(exc)
        self._all.discard(self)
        self.flow.unparsed.clear()
        self.pipeline.clear()
        self.cycle = self.scope = None
        self.url, self.headers = b"", []

    def data_received(self, data: bytes) -> None:
        flow = self.flow
        if len(data) > _SLICE_BYTES or flow.unparsed or self.pipeline or flow.write_paused:
            flow.unparsed += data
            self._parse()
        else:
            self._feed(data)
            if self._head_bytes or self._is_in_body or self.pipeline:
                self._all.count(self)

    def eof_received(self) -> bool:  # type: ignore[override]
        return self._close_after_answers()

    def pause_writing(self) -> None:
        self.flow.pause_writing()
        self.loop.call_soon(self._all.count, self)

    def resume_writing(self) -> None:
        self.flow.resume_writing()
        self._drained += 1
        self._proceed()

    def on_headers_complete(self) -> None:
        if len(self.url) > _PATH_ESCAPES and self.url.partition(b"?")[0].count(b"%") > _PATH_ESCAPES:
            raise _LongPath
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self._is_in_body, self._body_bytes = True, 0
            if self._head_bytes > self._largest_head:
                self._largest_head = self._head_bytes
        self._head_bytes = 0

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete:
            self._body_bytes += len(body)
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        if self._is_in_body:
            self._is_in_body = self.cycle.more_body = False
            self.cycle.message_event.set()
            if self.cycle.response_complete:
                self._forget_request()

    def on_response_complete(self) -> None:
        if self._running and (right := cast(int, self._running.scope.get("right", 0))) > self._right:
            self._right = right
        self._running = None
        self._answered += 1
        if not (self.pipeline or self._is_in_body):
            self._forget_request()
        if self.pipeline or self.flow.read_paused:
            self._proceed()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def _forget_request(self) -> None:
        if self.cycle and self.cycle.scope is self.scope:
            self.scope = None
            self.url, self.headers = b"", []
        self.cycle, self._largest_head = None, 0

    def _proceed(self) -> None:
        """Take up what waited for an answer to be made, or to be read."""
        if self.flow.write_paused or self.transport.is_closing():
            return
        if self.pipeline and not self._running:
            self._start_asgi_task(*self.pipeline.pop())
        if not (self.pipeline or self._is_parse_due):
            self._is_parse_due = True
            self.loop.call_soon(self._parse_when_due)

    def _parse_when_due(self) -> None:
        self._is_parse_due = False
        self._parse()

    def _parse(self) -> None:
        flow, until = self.flow, perf_counter() + _TURN_SECONDS
        while flow.unparsed and not (self.pipeline or flow.write_paused or self.transport.is_closing()):
            data = flow.unparsed[:_SLICE_BYTES]
            del flow.unparsed[:_SLICE_BYTES]
            self._feed(data)
            if perf_counter() > until:
                break
        if self.transport.is_closing():
            return
        if flow.unparsed:
            flow.pause_reading()
            self._proceed()
        elif not (self.pipeline or (self._running and len(self._running.body) > HIGH_WATER_LIMIT)):
            flow.resume_reading()
        self._all.count(self)

    def _feed(self, data: bytes | bytearray) -> None:
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            self._refuse(_LONG_PATH if isinstance(error.__context__, _LongPath) else _NOT_HTTP)
        else:
            if self._head_bytes > limits.HEAD_BYTES or len(self.headers) > limits.HEADERS:
                self._refuse(_LONG_HEAD)

    def _decline_upgrade(self, rest: bytes | bytearray) -> None:
        """The parser takes what follows such a head for another protocol, so it gets the head anew."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self._refuse(_NOT_HTTP)
            return
        headers = [b"%s:%s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self._feed(b"".join([b"%s %s HTTP/%s\r\n" % (method, self.url, version), *headers, b"\r\n", rest]))

    def _progress(self) -> tuple[int, ...] | None:
        """Return what changes when the client does its part, or None while it is the one that waits."""
        if unsent := self.transport.get_write_buffer_size():
            return self._answered, self._drained, unsent, True
        if not (running := self._running):
            return self._answered, self.scope is None
        if running.more_body and not (self.flow.read_paused or running.waiting_for_100_continue):
            return self._answered, self._body_bytes // limits.BODY_STEP_BYTES, True
        return None

    def _close_after_answers(self) -> bool:
        """Let the requests that arrived whole be answered. Return False if there are none."""
        waiting = [self._running, *(cycle for cycle, _ in reversed(self.pipeline))]
        whole = [cycle for cycle in waiting if cycle and not cycle.more_body]
        if whole:
            whole[-1].keep_alive = False
        return bool(whole)

    def _refuse(self, problem: Problem) -> None:
        self.flow.end_reading()
        if self.transport.is_closing() or self._close_after_answers():
            return
        # A client would take a second answer for that to its next request.
        if not (self.cycle and self.cycle.response_started):
            response = (_LONG_ADDRESS if len(self.url) >= limits.ADDRESS_BYTES else problem).response()
            headers = [b"%s: %s\r\n" % one for one in [*response.raw_headers, (b"connection", b"close")]]
            self.transport.write(
                b"".join([STATUS_LINE[response.status_code], *headers, b"\r\n", response.body])
            )
        self.transport.close()
