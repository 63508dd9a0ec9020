"""A transport that sends an answer's head and body in one system call.

uvicorn writes them one after the other, and each write costs about as much as a prediction.
"""

import asyncio
from typing import Any


class PairedWrites:
    """Holds a write back until the next one, or else until the loop's next turn."""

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
