"""Every route's median time, for one client that sends one request at a time."""

import random
from itertools import count
from statistics import median
from time import perf_counter

from benchmarks.connection import Connection
from benchmarks.speed.inputs import COMMON_WORD, RARE_CATEGORY

TIMES = "One request, µs"
ROUNDS, REQUESTS_A_ROUND, SECONDS_A_ROUND = 5, 30, 0.05
BATCH = 1000


def reads(user, item, bestseller):
    def get(path):
        return lambda: [f"GET {path}".format(user=user(), item=item(), price=random.uniform(20, 80))]

    paths = [
        "/health/live",
        "/health/ready",
        "/predict/{user}/{item}",
        "/recommend/{user}",
        "/recommend/{user}?k=1000",
        f"/recommend/{{user}}?category={RARE_CATEGORY}",
        "/recommend/{user}?where=price<{price}",
        "/recommend/{user}?exclude={item}",
        "/recommend/{user}?one_per_group=true",
        "/recommend/{user}?diversity=0.5",
        "/recommend/{user}?explain=true",
        "/recommend/{user}?rank_by=rating",
        "/explain/{user}/{item}",
        "/similar/{item}",
        "/popular",
        "/popular?days=7",
        "/latest",
        "/items/{item}",
        "/items",
        f"/items?q={COMMON_WORD}",
        "/items/{item}/ratings",
        "/users/{user}/ratings",
        "/users/{user}/seen",
        "/status",
        "/statistics",
        "/metrics",
        "/admin/models",
        "/",
    ]
    return {f"`GET {path}`": get(path) for path in paths} | {
        "`GET /items/{item}/ratings`, the bestseller's": get(f"/items/{bestseller}/ratings"),
        "`POST /recommend`, 10 ratings": lambda: [
            "POST /recommend",
            {"ratings": [{"item": item(), "rating": 4} for _ in range(10)]},
        ],
        "`POST /rank`, 20 items": lambda: [
            "POST /rank",
            {"user": user(), "items": [item() for _ in range(20)]},
        ],
        "`POST /predict`, 1,000 pairs": lambda: [
            "POST /predict",
            {"pairs": [{"user": user(), "item": item()} for _ in range(BATCH)]},
        ],
    }


def writes(user, item, version):
    """Each deletion finds something that an earlier write made, or a sampled user or item."""
    rated, deleted, batch, retracted, put, removed = (count() for _ in range(6))

    def pairs(number):
        return [{"user": f"batch-{number}-{n // 20}", "item": one} for n, one in enumerate(some)]

    def entries(number):
        return [{"item": f"batch-{number}-{n}"} for n in range(BATCH)]

    def titled(rows):
        return [row | {"title": f"Title {random.random()}"} for row in rows]

    some = [item() for _ in range(BATCH)]
    return {
        "`POST /ratings`": lambda: [
            "POST /ratings",
            {"user": f"new-{next(rated)}", "item": some[0], "rating": 4},
        ],
        "`DELETE /ratings/{user}/{item}`": lambda: [f"DELETE /ratings/new-{next(deleted)}/{some[0]}"],
        "`POST /ratings`, 1,000": lambda: [
            "POST /ratings",
            [one | {"rating": 4} for one in pairs(next(batch))],
        ],
        "`POST /ratings/delete`, 1,000": lambda: ["POST /ratings/delete", pairs(next(retracted))],
        "`POST /seen`": lambda: ["POST /seen", {"user": user(), "item": item()}],
        "`PUT /items/{item}`": lambda: [f"PUT /items/{item()}", *titled([{"categories": ["new"]}])],
        "`PATCH /items/{item}`": lambda: [f"PATCH /items/{item()}", *titled([{}])],
        "`PUT /items`, 1,000": lambda: ["PUT /items", titled(entries(next(put)))],
        "`PATCH /items`, 1,000": lambda: ["PATCH /items", titled(entries(0))],
        "`POST /items/delete`, 1,000": lambda: ["POST /items/delete", entries(next(removed))],
        "`DELETE /users/{user}`": lambda: [f"DELETE /users/{user()}"],
        "`DELETE /items/{item}`": lambda: [f"DELETE /items/{item()}"],
        "`POST /admin/train`": lambda: ["POST /admin/train"],
        "`POST /admin/models/{version}/activate`": lambda: [f"POST /admin/models/{version}/activate"],
        "`POST /admin/release`": lambda: ["POST /admin/release"],
    }


def _take_turns(connection, requests, rounds, requests_a_round):
    """Return each route's times. They take turns, so that the machine's slow moments fall on all."""
    times = {label: [] for label in requests}
    for _ in range(rounds):
        for label, make in requests.items():
            end = perf_counter() + SECONDS_A_ROUND
            for _ in range(requests_a_round):
                times[label].append(connection.seconds_for(*make()))
                if perf_counter() > end:
                    break
    return times


def measure(installation, data, record):
    random.seed(0)
    # Users who rated since the training are read and folded in once, which the mixed load has measured.
    server = installation.serve("--no-trainer")
    users, items = data.users[:500], data.items
    server.ok("POST", "/predict", {"pairs": [{"user": user, "item": items[0]} for user in users]})
    connection, version = (
        Connection(server.port, installation.key),
        server.ok("GET", "/status")["model_version"],
    )
    user, item = (lambda: random.choice(users)), (lambda: random.choice(items))
    times = _take_turns(connection, reads(user, item, data.bestseller), ROUNDS, REQUESTS_A_ROUND)
    times |= _take_turns(connection, writes(user, item, version), 2 * ROUNDS + 1, 1)
    for label, seconds in times.items():
        record(TIMES, label, 1e6 * median(seconds))
    for label in (
        "`GET /recommend/{user}?where=price<{price}`",
        "`GET /similar/{item}`",
        "`GET /popular?days=7`",
        "`GET /statistics`",
    ):
        record("A worker's first such request, ms", label, 1e3 * times[label][0])
    server.stop()
