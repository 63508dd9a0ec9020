"""Record a release's installation on each database, with what it answered.

    python -m tests.migrations.record_release ENVIRONMENT/bin/penchant VERSION

Only the command and HTTP are used, so any release can be recorded. A recording is never changed.
"""

import argparse
import json
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support import servers
from tests.support.postgres import Postgres
from tests.support.scenario import GENRES, two_camps

FOLDER = Path(__file__).with_name("releases")
DUMP = "postgresql.sql"
# The first is served as it was trained, the next two are folded in, and the last is unknown.
USERS = ["sf-fan-0", "crime-fan-0", "ann", "nobody"]
QUESTIONS = [
    *(f"/predict/{user}/{item}" for user in USERS for item in ("sf-2", "crime-2", "new", "unknown")),
    *(
        f"/recommend/{user}{options}"
        for user in USERS
        for options in ("", "?rank_by=rating", "?explain=true")
    ),
    "/recommend/ann?category=crime&where=price<5",
    "/explain/ann/sf-2",
    "/similar/sf-2",
    "/popular",
    "/latest",
    "/items?q=story",
    "/items/sf-11",
    "/items/sf-0/ratings",
    *(f"/users/{user}/{events}" for user in [*USERS, "erased"] for events in ("ratings", "seen")),
]
# Each of these was stored and then deleted or erased.
REPLAYS = [
    {"user": user, "item": item, "rating": 2, "rated_at": "2020-01-01"}
    for user, item in [("ann", "sf-5"), ("erased", "sf-5"), ("ann", "gone")]
]


def answers(server, key):
    with server.client(key) as http:
        return {path: http.get(path).raise_for_status().json() for path in QUESTIONS}


def exports(installation):
    return {
        kind: sorted(installation.run("export", "-", *kind.split()).stdout.splitlines())
        for kind in ("", "--seen", "--items")
    }


def fill(installation):
    """Leave two versions with the first one pinned, and changes of every kind after them."""
    chance = random.Random(0)
    rows = [(*row, chance.randrange(1_600_000_000, 1_700_000_000)) for row in two_camps(people=40)]
    lines = ["user,item,rating,timestamp", *(",".join(map(str, row)) for row in rows)]
    installation.run("import", "-", input="\n".join(lines))
    server = installation.serve("--no-trainer")
    entries = [
        {"item": item, "title": f"Story {item}", "categories": [genre], "attributes": {"price": number}}
        for genre, items in GENRES.items()
        for number, item in enumerate(items)
    ]
    server.ok("PUT", "/items", entries)
    server.ok("POST", "/ratings", REPLAYS)
    server.ok("POST", "/seen", {"user": "sf-fan-0", "item": "crime-7"})
    for algorithm in ("elfm-degdo", "dwbmf"):
        installation.run("train", "--algorithm", algorithm)
    installation.run("models", "activate", 1)

    later = [("ann", "sf-0", 5), ("ann", "crime-0", 1), ("crime-fan-0", "sf-3", 4.5), ("é/007", "sf-0", 3)]
    server.ok("POST", "/ratings", [{"user": u, "item": i, "rating": r} for u, i, r in later])
    server.ok("POST", "/seen", [{"user": "ann", "item": f"sf-{n}", "dismissed": n == 6} for n in (6, 7)])
    server.ok("PUT", "/items/new", {"title": "New story", "categories": ["sf"]})
    server.ok("PATCH", "/items/sf-11", {"hidden": True})
    for path in ("/ratings/ann/sf-5", "/users/erased", "/items/gone"):
        server.ok("DELETE", path)
    server.stop()


def record(name, postgres, url):
    with tempfile.TemporaryDirectory() as folder, servers.Installation(Path(folder), database_url=url) as one:
        fill(one)
        key = one.run("keys", "create", "shop", "--right", "read").stdout.strip()
        server = one.serve("--no-trainer")
        observed = {"key": key, "answers": answers(server, key), "exports": exports(one)}
        server.stop()
        (one.data_dir / "observed.json").write_text(json.dumps(observed))
        if url:
            dump = [postgres.binaries / "pg_dump", "--no-owner", "--file", one.data_dir / DUMP, url]
            subprocess.run(dump, check=True)
        shutil.make_archive(str(FOLDER / name), "zip", one.data_dir)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", type=Path)
    parser.add_argument("version")
    chosen = parser.parse_args()
    servers.PENCHANT = chosen.command.absolute()
    with Postgres() as postgres, postgres.database() as url:
        record(f"{chosen.version}-sqlite", postgres, None)
        record(f"{chosen.version}-postgresql", postgres, url)
