import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.sockets import LIVE, Wire, head, request

# As Java's HttpClient and `curl --http2` send it.
H2C = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA"]


def test_a_lone_interim_answer_is_not_held_back(shop):
    """curl waits for "100 Continue" before it sends a large body."""
    head = (
        "POST /recommend HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nConnection: close\r\n"
        f"Authorization: Bearer {shop.installation.key}\r\n"
        "Content-Type: application/json\r\nContent-Length: 2\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", shop.server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"{}")
        with connection.makefile("rb") as rest:
            answer = rest.read()
    assert answer.startswith(b"HTTP/1.1 200")
    assert answer.endswith(b'"stale":false}')


def test_an_answer_without_a_body_arrives_before_the_connection_closes(api):
    for headers in ({}, {"Connection": "close"}):
        answer = api.http.head("/popular", headers=headers)
        assert (answer.status_code, answer.content) == (200, b"")


@pytest.mark.parametrize("way", ["together", "later", "chunked", "continue", "large"])
def test_an_offer_to_upgrade_is_served_as_plain_http(shop, user, way):
    key = shop.installation.key
    with Wire(shop.server) as wire:
        for stars in (2, 5):
            body = json.dumps({"user": user, "item": "sf-0", "rating": stars}).encode()
            if way == "large":
                body = body.rjust(300_000)
            framing = [f"Content-Length: {len(body)}", *["Expect: 100-continue"] * (way == "continue")]
            if way == "chunked":
                framing = ["Transfer-Encoding: chunked"]
                body = b"5\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n" % (body[:5], len(body) - 5, body[5:])
            first = head("POST /ratings", key, *H2C, *framing)
            if way in ("later", "continue"):
                wire.sendall(first)
                first = b""
                # The server has read the head by the time that it answers somebody else.
                assert shop.server.is_ready()
            if way == "continue":
                assert wire.answer() == (100, None)
            wire.sendall(first + body + head("GET /health/live", key, *H2C) + LIVE)
            assert wire.answer() == (200, {"accepted": 1, "ignored": 0})
            assert [wire.answer(), wire.answer()] == 2 * [(200, {"status": "live"})]
            assert shop.api.ratings_of(user) == {"sf-0": stars}


def test_the_body_of_an_offer_to_upgrade_is_never_taken_for_a_request(shop):
    with Wire(shop.server) as wire:
        wire.sendall(head("POST /ratings", "wrong", *H2C, f"Content-Length: {len(LIVE)}"))
        assert wire.answer()[0] == 401
        wire.sendall(
            LIVE + request("POST /recommend", shop.installation.key, b"{}", *H2C, "Connection: close")
        )
        assert len(wire.answer()[1]["items"]) == 10
        assert wire.answers.read() == b""


def test_pipelined_requests_are_answered_in_order_up_to_the_end_of_the_stream(shop):
    key = shop.installation.key

    def ask(number):
        if number % 100:
            return request(f"GET /predict/{number}/sf-0", key)
        return request(
            "POST /predict", key, json.dumps({"pairs": 2_000 * [{"user": number, "item": 1}]}).encode()
        )

    def send():
        wire.sendall(b"".join(map(ask, range(1_500))))
        wire.shutdown(socket.SHUT_WR)

    with Wire(shop.server) as wire, ThreadPoolExecutor() as threads:
        threads.submit(send)
        answers = [wire.answer()[1] for _ in range(1_500)]
        assert wire.answers.read() == b""
    assert [int(one.get("predictions", [one])[-1]["user"]) for one in answers] == list(range(1_500))


def test_a_refusal_is_not_taken_for_the_answer_to_an_earlier_request(shop):
    with Wire(shop.server) as wire:
        wire.sendall(2 * LIVE + b"nonsense\r\n\r\n")
        assert [wire.answer()[0], wire.answer()[0], wire.answers.read()] == [200, 200, b""]
