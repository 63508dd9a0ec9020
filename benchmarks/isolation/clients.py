"""Clients that run side by side, in a process of their own."""

import asyncio
import re
from collections import Counter
from contextlib import closing, contextmanager, suppress
from multiprocessing import get_context
from typing import NamedTuple

import uvloop

_LENGTH = re.compile(rb"content-length: *(\d+)")
CLOSED = "closed"


class Target(NamedTuple):
    port: int
    key: str
    public_key: str


class Unread(NamedTuple):
    """Bytes after which a client waits for no answer."""

    data: bytes


@contextmanager
def running_clients(client, size, target):
    """Run `size` clients for as long as the block does. Yield their answers' statuses, which come at its end.

    `client(target, number)` yields requests. Each is sent when the last has been answered, whatever
    the answer, and on a new connection if the server has closed the old one.
    """
    context, statuses = get_context("spawn"), Counter()
    ours, theirs = context.Pipe()
    process = context.Process(target=_run, args=(client, size, target, theirs), daemon=True)
    process.start()
    theirs.close()
    try:
        ours.recv()
        yield statuses
        ours.send("stop")
        statuses.update(ours.recv())
    finally:
        process.kill()
        process.join()


def _run(client, size, target, pipe):
    async def run():
        statuses, scripts = Counter(), [client(target, number) for number in range(size)]
        firsts = [next(script) for script in scripts]
        tasks = [
            asyncio.create_task(_ask(target.port, first, script, statuses))
            for first, script in zip(firsts, scripts, strict=True)
        ]
        pipe.send("started")
        await asyncio.to_thread(pipe.recv)
        for task in tasks:
            if task.done():
                task.result()
        pipe.send(statuses)

    uvloop.run(run())


async def _ask(port, message, script, statuses):
    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            while message is not None and not writer.is_closing():
                sent, message = message, next(script, None)
                if isinstance(sent, Unread):
                    writer.write(sent.data)
                    await writer.drain()
                    continue
                writer.write(sent)
                head = await reader.readuntil(b"\r\n\r\n")
                statuses[int(head[9:12])] += 1
                if length := _LENGTH.search(head):
                    await reader.readexactly(int(length[1]))
                if b"connection: close" in head:
                    break
            if message is None:
                # The client has no more to say, and leaves its connection open.
                await asyncio.Future()
        statuses[CLOSED] += 1
        if message is None:
            return
