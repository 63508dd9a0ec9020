"""Careless clients, one or many, beside a caller who has to be served."""

import asyncio
import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock, call

import psutil
import pytest

from penchant.service.server.connections import Connections
from penchant.store import api_keys
from penchant.store.api_keys import Right
from tests.support.servers import PENCHANT, Installation, wait_for
from tests.support.service import running_service
from tests.support.sockets import LIVE, Wire, head, memory_growth, request

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figures of memory and sockets")

MEBIBYTE = 1 << 20
HALF_A_HEAD = b"GET /health/live HTTP/1.1\r\nCookie: "


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("flooded")) as service:
        service.public_key = api_keys.create(service.store, "site", Right.public)
        yield service


@pytest.fixture
def connect(service):
    with ExitStack() as stack:
        yield lambda server=service.server: stack.enter_context(Wire(server))
    assert [line for line in service.server.logs() if "error" in line] == []


def settle(server):
    """Wait until the worker has done what it was given."""
    worker = psutil.Process(server.popen.pid)
    wait_for(lambda: server.is_ready() and worker.cpu_percent(0.3) < 10)


# The tests with the least allowance come first: memory that an earlier one freed would hide their growth.
def test_long_queries_are_not_kept(service):
    with memory_growth(service.server) as growth:
        for number in range(64):
            query = "&".join(f"exclude={number}-{item:050}" for item in range(1_000))
            for path in ("/popular", "/latest", "/similar/dune"):
                with Wire(service.server) as wire:
                    wire.sendall(request(f"GET {path}?{query}", service.public_key))
                    assert wire.answer()[0] == 200
    assert growth.mebibytes < 10


def test_an_idle_connection_does_not_keep_its_last_answer(service, connect):
    pairs = json.dumps({"pairs": 10_000 * [{"user": "ann", "item": "dune"}]}).encode()
    with memory_growth(service.server) as growth:
        for wire in [connect() for _ in range(15)]:
            wire.sendall(request("POST /predict", service.installation.key, pairs))
            assert wire.answer()[0] == 200
    assert growth.mebibytes < 25


def test_pipelining_without_reading_holds_little(service, connect):
    with memory_growth(service.server) as growth:
        connect().offer(100_000 * LIVE, 0.5)
        settle(service.server)
    assert growth.mebibytes < 10


@pytest.mark.parametrize(
    "data",
    [
        HALF_A_HEAD + 500_000 * b"x",
        HALF_A_HEAD + 500_000 * b"x" + b"\r\n\r\n",
        HALF_A_HEAD + 10_000 * b"x\r\na:",
        b"GET /static/swagger-ui-bundle.js HTTP/1.1\r\n\r\n" + 5_000 * LIVE,
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: " + 500_000 * b"x",
    ],
    ids=["unfinished heads", "finished heads", "many headers", "unread answers", "trailers"],
)
def test_connections_without_a_key_hold_little_together(service, connect, data):
    caller = connect()
    caller.sendall(request("GET /popular", service.public_key))
    assert caller.answer()[0] == 200
    caller.sendall(HALF_A_HEAD + 100_000 * b"x")
    with memory_growth(service.server) as growth:
        for _ in range(300):
            connect().offer(data, 0.1)
        settle(service.server)
    assert growth.mebibytes < 100
    caller.sendall(b"\r\n\r\n")
    assert caller.answer()[0] == 200


def test_unfinished_public_bodies_hold_little_and_hold_up_no_write(service, connect):
    unfinished = request("POST /recommend", service.public_key, b"{}".ljust(MEBIBYTE))[:-1]
    with memory_growth(service.server) as growth:
        for _ in range(200):
            connect().offer(unfinished, 0.1)
        settle(service.server)
    assert growth.mebibytes < 100
    assert service.api.rate_all([("ann", number, 3) for number in range(1_000)])["accepted"] == 1_000
    assert service.api.post("recommend", body={})["items"] == []


def test_the_largest_bodies_take_turns_and_all_get_through(service, connect):
    def send(wire):
        wire.sendall(largest)
        return wire.answer()[0]

    largest = request("POST /ratings", service.installation.key, b"[]".ljust(16 * MEBIBYTE))
    with memory_growth(service.server) as growth, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(send, [connect() for _ in range(8)])) == 8 * [200]
    assert growth.mebibytes < 100


def test_large_answers_that_nobody_reads_are_dropped(service, connect):
    pairs = json.dumps({"pairs": 4_000 * [{"user": 256 * "u", "item": 256 * "i"}]}).encode()
    wires = [connect() for _ in range(24)]
    for wire in wires:
        wire.sendall(request("POST /predict", service.installation.key, pairs))
    # These are 55 MiB. The deadline for reading would in the end close them all.
    wait_for(lambda: sum(wire.is_open() for wire in wires) <= 15, 60)
    assert any(wire.is_open() for wire in wires)


def unknown_fields():
    return b"{%s}" % b",".join(b'"%d":0' % number for number in range(1_000_000))


FAULTY_BODIES = {
    "unknown fields": ("POST /ratings", unknown_fields),
    "unknown fields in a row": ("PUT /items", lambda: b"[%s]" % unknown_fields()),
    "attributes": ("PATCH /items/dune", lambda: b'{"attributes":%s}' % unknown_fields()),
    "wrong rows": ("POST /seen", lambda: json.dumps(10_000 * [dict.fromkeys(range(100), 0)]).encode()),
    "empty rows": ("POST /items/delete", lambda: b"[%s{}]" % (1_000_000 * b"{},")),
    "tiny values": ("POST /rank", lambda: b'{"items":[%s0]}' % (7_000_000 * b"0,")),
    "tiny attributes": ("PUT /items/dune", lambda: b'{"attributes":{"a":[%s0]}}' % (7_000_000 * b"0,")),
    "a long name": ("POST /ratings", lambda: b'{"%s":0}' % (15_000_000 * b"x")),
    "nesting": ("POST /predict", lambda: b'{"pairs":[%s0]}' % (20_000 * (100 * b"[" + 100 * b"]" + b","))),
}


@pytest.mark.parametrize("name", FAULTY_BODIES)
def test_a_large_faulty_body_is_refused_before_it_is_parsed(service, connect, name):
    line, body = FAULTY_BODIES[name]
    wire = connect()
    with memory_growth(service.server) as growth:
        wire.sendall(request(line, service.installation.key, body()))
        status, problem = wire.answer()
    assert status == 422
    assert 1 <= len(problem["errors"]) <= 20
    assert growth.mebibytes < 50


def test_more_connections_than_files_lock_nobody_out(tmp_path, connect, monkeypatch):
    command = tmp_path / "limited"
    command.write_text(f'#!/bin/sh\nulimit -n 256\nexec "{PENCHANT}" "$@"\n')
    command.chmod(0o700)
    monkeypatch.setattr("tests.support.servers.PENCHANT", command)
    with Installation(tmp_path) as installation:
        server = installation.serve("--no-trainer")
        popular = request("GET /popular", installation.key)
        early = connect(server)
        early.sendall(popular)
        assert early.answer()[0] == 200
        for number in range(400):
            connect(server).offer(number % 2 * HALF_A_HEAD)
        for caller in (connect(server), early):
            caller.sendall(popular)
            assert caller.answer()[0] == 200
        wait_for(lambda: "to make room" in server.output())


TICKED_BY_SIGNAL = """
import asyncio, signal
from penchant.cli.main import main
from penchant.service.server.connections import Connections

Connections.sweep = lambda self: asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, self.tick)
main()
"""


@pytest.fixture
def ticked(tmp_path, monkeypatch):
    """A server whose connections grow a second older each time that the test says so."""
    command = tmp_path / "ticked"
    command.write_text(f"#!{sys.executable}{TICKED_BY_SIGNAL}")
    command.chmod(0o700)
    monkeypatch.setattr("tests.support.servers.PENCHANT", command)

    def tick():
        server.popen.send_signal(signal.SIGUSR1)
        assert server.is_ready()
        time.sleep(0.01)

    with Installation(tmp_path) as installation:
        server = installation.serve("--no-trainer")
        yield installation.key, server, tick
        assert [line for line in server.logs() if "error" in line] == []


def test_stalled_connections_are_closed_and_slow_or_idle_ones_are_not(ticked, connect):
    key, server, tick = ticked
    stalled = {
        "silent": (b"", b""),
        "blank lines": (b"", b"\r\n"),
        "half a head": (HALF_A_HEAD, b""),
        "half a second head": (LIVE + HALF_A_HEAD, b""),
        "a trickling head": (HALF_A_HEAD, b"x"),
        "half a body": (head("POST /ratings", key, "Content-Length: 9000") + b"[", b""),
        "a trickling body": (head("POST /ratings", key, "Content-Length: 9000"), b" "),
        "an endless refused body": (head("POST /ratings", "", f"Content-Length: {1 << 40}"), 20_000 * b" "),
        "never reading": (20_000 * LIVE, b""),
        "never reading the last answer": (b"GET /static/swagger-ui-bundle.js HTTP/1.0\r\n\r\n", b""),
    }
    idle, slow_writer, slow_reader = connect(server), connect(server), connect(server)
    idle.sendall(LIVE)
    slow_writer.sendall(head("POST /ratings", key, "Transfer-Encoding: chunked"))
    slow_reader.sendall(10 * b"GET /static/swagger-ui-bundle.js HTTP/1.1\r\n\r\n")
    wires = {name: connect(server) for name in stalled}
    for name, (first, _) in stalled.items():
        wires[name].offer(first)

    seconds = 0
    while still_open := [name for name, wire in wires.items() if wire.is_open()]:
        assert seconds < 70, still_open
        assert seconds >= 20 or still_open == list(wires)
        tick()
        seconds += 1
        for name in still_open:
            wires[name].offer(stalled[name][1])
        slow_writer.sendall(b"2000\r\n%s\r\n" % (0x2000 * b" "))
        slow_reader.answers.read(40_000)

    assert [wires[name].answer()[0] for name in ("half a head", "half a body")] == [408, 408]
    assert slow_reader.is_open()
    slow_writer.sendall(b"2\r\n[]\r\n0\r\n\r\n")
    idle.sendall(LIVE)
    assert [slow_writer.answer()[0], idle.answer()[0], idle.answer()[0]] == [200, 200, 200]

    for _ in range(70):
        tick()
    assert idle.is_open()
    wait_for(lambda: tick() or not idle.is_open(), 60)


def test_connections_grow_older_once_a_second():
    async def timers():
        loop = asyncio.get_running_loop()
        loop.call_later = Mock()
        connections.sweep()
        return loop.call_later.call_args_list

    connections = Connections(1)
    connections.add(connection := Mock())
    assert asyncio.run(timers()) == [call(1, connections.sweep)]
    connection.tick.assert_called_once()
