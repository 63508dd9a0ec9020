"""Penchant as a contender of a replay, through its command line and HTTP, with default settings."""

import json
import math
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.replay.protocol import TOP
from tests.support.client import ids_of
from tests.support.servers import Installation

BATCH = 10_000
# The options of `penchant import` and the route, for each kind of row.
WAYS_IN = {
    "ratings": ([], "POST", "/ratings"),
    "seen": (["--seen"], "POST", "/seen"),
    "items": (["--items"], "PUT", "/items"),
}


@contextmanager
def installed(scale):
    rating_scale = scale and "{:g}..{:g}".format(*scale)
    with (
        tempfile.TemporaryDirectory() as folder,
        Installation(Path(folder), rating_scale=rating_scale) as installation,
    ):
        yield Penchant(installation)


def _rows_by_kind(events, entries):
    rows, first_times = {kind: [] for kind in WAYS_IN}, {}
    columns = (column.tolist() for column in (events.users, events.items, events.ratings, events.times))
    for user, item, rating, time in zip(*columns, strict=True):
        first_times.setdefault(item, time)
        pair = {"user": str(user), "item": str(item)}
        if math.isnan(rating):
            rows["seen"].append(pair | {"seen_at": time})
        else:
            rows["ratings"].append(pair | {"rating": rating, "rated_at": time})
    rows["items"] = [{"item": str(item), "added_at": first_times[item]} | entries[item] for item in entries]
    return {kind: found for kind, found in rows.items() if found}


class Penchant:
    """The past is imported, and all that follows the first training is posted."""

    def __init__(self, installation):
        self._installation, self._server, self._is_trained = installation, None, False

    def observe(self, events, entries):
        for kind, rows in _rows_by_kind(events, entries).items():
            options, method, path = WAYS_IN[kind]
            if self._is_trained:
                for start in range(0, len(rows), BATCH):
                    self._serving().ok(method, path, rows[start : start + BATCH])
            else:
                file = self._installation.folder / f"{kind}.jsonl"
                file.write_text("\n".join(map(json.dumps, rows)))
                self._installation.run("import", *options, file)

    def train(self):
        # A server that starts after the training has its version from the first question on.
        if self._server:
            self._server.stop()
        self._installation.run("train")
        self._server, self._is_trained = None, True

    def recommend(self, user, time):
        answer = self._serving().ok("GET", f"/recommend/{user}", k=TOP, at=time)
        return {("Penchant", ""): list(map(int, ids_of(answer)))}

    def _serving(self):
        self._server = self._server or self._installation.serve("--no-trainer")
        return self._server
