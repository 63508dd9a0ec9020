import socket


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
