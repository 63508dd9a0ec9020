import os
import re
import signal
import socket
import stat

import httpx
import psutil
import pytest

from tests.support.servers import wait_for


def children(server, name):
    return [line["child_pid"] for line in server.logs() if line.get("child") == name]


def family(server):
    """Wait until the trainer is at work, and return every process of the server."""
    wait_for(lambda: server.ok("GET", "/status")["trainer_running"])
    parent = psutil.Process(server.popen.pid)
    return [parent, *parent.children(recursive=True)]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_busy_port_gets_one_clear_message(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = installation.run("serve", "--port", port, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert f"Port {port} on 127.0.0.1 is in use" in line
    assert "--port" in line


@pytest.mark.parametrize("option", ["--no-auth", "--demo"])
def test_without_a_key_only_loopback_is_served(installation, option):
    done = installation.run("serve", option, "--host", "0.0.0.0", check=False)
    assert done.returncode == 1
    assert f"{option} asks for no key" in done.stderr


def test_a_first_start_saves_a_key_and_ctrl_c_ends_it_quietly(installation):
    # A blank setting is no key, least of all the empty one.
    installation.settings["api_key"] = " "
    server = installation.serve("--workers", 2)
    file = installation.data_dir / "api-key"
    key = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert server.http.get("/popular", headers={"Authorization": "Bearer"}).status_code == 401
    server.http.headers["Authorization"] = f"Bearer {key}"
    processes = family(server)

    os.killpg(server.popen.pid, signal.SIGINT)
    assert server.popen.wait(60) == 0
    wait_for(lambda: all(map(is_gone, processes)))
    output = server.output()
    assert str(file) in output
    assert key not in output
    assert "Traceback" not in output
    assert {line["level"] for line in server.logs()} == {"info"}


def test_dead_children_come_back_and_none_outlives_a_killed_parent(installation):
    installation.settings["lease_seconds"] = 3
    server = installation.serve("--workers", 2)
    for name in ("trainer", "worker 2"):
        os.kill(wait_for(lambda name=name: children(server, name))[0], signal.SIGKILL)
    wait_for(lambda: len(children(server, "trainer")) == len(children(server, "worker 2")) == 2)
    with server.client(installation.key) as http:
        http.post("/ratings", json={"user": "ann", "item": "dune", "rating": 4}).raise_for_status()
        wait_for(lambda: http.get("/status").json()["model_version"])
    server.http = server.client(installation.key)
    processes = family(server)
    assert len(processes) >= 3

    server.popen.kill()
    wait_for(lambda: all(map(is_gone, processes)), 60)


def test_a_request_under_way_is_finished_before_the_server_ends(installation):
    server = installation.serve("--no-trainer")
    body = b'{"user": "ann", "item": "dune", "rating": 4}'
    head = (
        f"POST /ratings HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {installation.key}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    )

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        assert b"100 Continue" in connection.recv(1024)
        server.popen.terminate()
        wait_for(is_closed)
        connection.sendall(body)
        assert connection.recv(1024).startswith(b"HTTP/1.1 200")
    assert server.popen.wait(60) == 0
    assert not list((installation.data_dir / "metrics").iterdir())


def test_the_demo_is_trained_and_keeps_away_from_the_users_data(installation):
    mine = installation.folder / "mine"
    installation.settings |= {
        "database_url": f"sqlite:///{mine}/ratings.db",
        "snapshot_url": mine / "snapshots",
        "rating_scale": "0..1",
    }
    server = installation.serve("--demo", "--no-trainer")
    example = wait_for(lambda: re.search(r"curl (\S+)", server.output()))[1]
    answer = httpx.get(example, trust_env=False).json()
    assert (answer["source"], len(answer["items"])) == ("personal", 10)
    assert "synthetic" in server.output()
    assert server.ok("GET", "/status")["synthetic"]
    assert not mine.exists()
    assert not installation.data_dir.exists()

    # The titles' genres are the tastes that the ratings follow.
    def genre(entry):
        return server.ok("GET", f"/items/{entry['item']}")["categories"]

    first = answer["items"][0]
    neighbours = server.ok("GET", f"/similar/{first['item']}", k=5)
    assert neighbours["source"] == "co_rating"
    assert [genre(one) for one in neighbours["items"]] == 5 * [genre(first)]

    # A web page can neither write, nor read by pointing its own name at this machine.
    page = {"Origin": "https://pages.example"}
    rating = '{"user": "ann", "item": "dune", "rating": 4}'
    assert (
        server.http.post("/ratings", content=rating, headers={"Content-Type": "text/plain"}).status_code
        == 415
    )
    assert server.http.post("/admin/train", headers=page).status_code == 415
    assert server.http.get("/popular", headers={"Host": "pages.example"}).status_code == 403
    preflight = server.http.options("/ratings", headers=page | {"Access-Control-Request-Method": "POST"})
    assert "access-control-allow-origin" not in preflight.headers
    assert not server.ok("GET", "/status")["training_requested"]
    assert server.ok("POST", "/admin/train")["training_requested"]
