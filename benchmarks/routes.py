"""Times each route against a plain `GET /recommend`: one client, one request at a time, medians.

    python -m benchmarks.routes DATA_FOLDER

DATA_FOLDER holds ml-1m/ratings.csv, ml-1m/movies.dat and epinions/ratings.csv. Every item also gets a
generated price and group, and one without a catalogue gets a generated title and category.
"""

import csv
import json
import random
import socket
import tempfile
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.sets import FILES, parser, print_header, print_row
from tests.support.servers import Installation

ROUNDS, REQUESTS_A_ROUND = 10, 30


class Connection:
    """HTTP with next to no work in the client, which would otherwise hide the differences."""

    def __init__(self, port, key):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._answers = self._socket.makefile("rb")
        self._headers = f"Host: localhost\r\nAuthorization: Bearer {key}\r\nContent-Type: application/json"

    def seconds_for(self, line, body=None):
        content = "" if body is None else json.dumps(body)
        request = (
            f"{line} HTTP/1.1\r\n{self._headers}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        started = perf_counter()
        self._socket.sendall(request)
        status, length = self._answers.readline(), 0
        while header := self._answers.readline().strip():
            if header.startswith(b"content-length:"):
                length = int(header.partition(b":")[2])
        answer = self._answers.read(length)
        seconds = perf_counter() - started
        if b" 200 " not in status:
            raise SystemExit(f"{line}: {answer.decode()}")
        return seconds


def reads(user, item):
    def pair():
        return f"{user()}/{item()}"

    return {
        "GET /recommend": lambda: [f"GET /recommend/{user()}"],
        "… category, rare": lambda: [f"GET /recommend/{user()}?category=Film-Noir"],
        "… where, new each time": lambda: [f"GET /recommend/{user()}?where=price%3C{random.uniform(20, 80)}"],
        "… exclude": lambda: [f"GET /recommend/{user()}?exclude={item()}&exclude={item()}"],
        "… one_per_group": lambda: [f"GET /recommend/{user()}?one_per_group=true"],
        "… diversity": lambda: [f"GET /recommend/{user()}?diversity=0.5"],
        "… offset": lambda: [f"GET /recommend/{user()}?offset=10"],
        "… rank_by=rating": lambda: [f"GET /recommend/{user()}?rank_by=rating"],
        "GET /predict": lambda: [f"GET /predict/{pair()}"],
        "POST /recommend, 10 ratings": lambda: [
            "POST /recommend",
            {"ratings": [{"item": item(), "rating": 4} for _ in range(10)]},
        ],
        "POST /rank, 20 items": lambda: [
            "POST /rank",
            {"user": user(), "items": [item() for _ in range(20)]},
        ],
        "GET /popular": lambda: ["GET /popular"],
        "… days": lambda: ["GET /popular?days=7"],
        "GET /latest": lambda: ["GET /latest"],
        "GET /similar": lambda: [f"GET /similar/{item()}"],
        "GET /explain": lambda: [f"GET /explain/{pair()}"],
        "GET /items/{item}": lambda: [f"GET /items/{item()}"],
        "GET /items?q=": lambda: ["GET /items?q=love&limit=10"],
        "GET /users/{user}/ratings": lambda: [f"GET /users/{user()}/ratings?limit=10"],
        "GET /items/{item}/ratings": lambda: [f"GET /items/{item()}/ratings?limit=10"],
    }


def writes(item):
    """Each write makes or removes something, under ids that no read uses."""
    rated, seen, deleted, erased, put, removed = (count() for _ in range(6))
    return {
        "POST /ratings": lambda: [
            "POST /ratings",
            {"user": f"new-{next(rated)}", "item": "new", "rating": 4},
        ],
        "POST /seen": lambda: ["POST /seen", {"user": f"new-{next(seen)}", "item": item()}],
        "DELETE /ratings": lambda: [f"DELETE /ratings/new-{next(deleted)}/new"],
        "DELETE /users": lambda: [f"DELETE /users/new-{next(erased)}"],
        "PUT /items": lambda: [f"PUT /items/new-{next(put)}", {"title": "New"}],
        "DELETE /items": lambda: [f"DELETE /items/new-{next(removed)}"],
    }


def medians(connection, requests, rounds):
    """The routes take turns, so that a slow moment of the machine falls on all of them."""
    times = {name: [] for name in requests}
    for _ in range(rounds):
        for name, make in requests.items():
            times[name] += [connection.seconds_for(*make()) for _ in range(REQUESTS_A_ROUND)]
    return {name: median(seconds) for name, seconds in times.items()}


def describe_items(server, items, has_catalogue):
    words = ["love", *(f"word{number}" for number in range(20_000))]
    categories = ["Film-Noir", *(f"category-{number}" for number in range(200))]
    rows = []
    for number, item in enumerate(items):
        row = {"item": item, "group": f"group-{number // 3}", "attributes": {"price": random.randint(1, 100)}}
        made_up = {"title": " ".join(random.choices(words, k=4)), "categories": [random.choice(categories)]}
        rows.append(row if has_catalogue else row | made_up)
    for start in range(0, len(rows), 10_000):
        server.ok("PATCH", "/items", rows[start : start + 10_000])


def measure(ratings):
    movies = ratings.with_name("movies.dat")
    with ratings.open(newline="") as file:
        pairs = [row[:2] for row in csv.reader(file)][1:]
    users, items = (sorted(set(column)) for column in zip(*pairs, strict=True))
    with tempfile.TemporaryDirectory() as scratch, Installation(Path(scratch)) as installation:
        installation.run("import", ratings)
        if has_catalogue := movies.exists():
            installation.run("import", movies, "--items", "--encoding", "latin-1")
        installation.run("train")
        server = installation.serve("--no-trainer")
        describe_items(server, items, has_catalogue)
        connection = Connection(server.port, installation.key)
        user, item = (lambda: random.choice(users)), (lambda: random.choice(items))
        return medians(connection, reads(user, item), ROUNDS) | medians(connection, writes(item), 1)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=["ml-1m", "epinions"], choices=["ml-1m", "epinions"])
    options = arguments.parse_args()
    random.seed(0)
    for name in options.sets:
        found = measure((options.data / FILES[name]).absolute())
        print_header(name, "Median, µs", "Times a plain `/recommend`")
        for route, seconds in found.items():
            print_row(route, f"{1e6 * seconds:,.0f}", f"{seconds / found['GET /recommend']:.1f}")


if __name__ == "__main__":
    main()
