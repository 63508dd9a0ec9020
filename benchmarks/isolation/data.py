"""The generated data that the loads run against."""

import json
import random
import time
from typing import NamedTuple

import numpy as np

from penchant.synthetic import generate

USERS, ITEMS = 5_000, 2_000
ATTRIBUTE_NAMES, ATTRIBUTES_AN_ITEM = 1_000, 10
AVID_USER = USERS
_YEAR = 365 * 24 * 3600


class Data(NamedTuple):
    """Ratings are dated within the last year."""

    ratings: int = 100_000
    described_items: int = 0
    # One more user has rated so many items.
    avid_ratings: int = 0

    def install(self, installation):
        """Import and train."""
        planted, rng = generate(USERS, ITEMS, self.ratings).data, np.random.default_rng(0)
        users = np.append(planted.users, np.full(self.avid_ratings, AVID_USER))
        items = np.append(planted.items, np.arange(self.avid_ratings))
        values = np.append(planted.values, rng.integers(1, 6, self.avid_ratings))
        times = time.time() - rng.integers(_YEAR, size=len(users))
        file, rows = installation.folder / "ratings.csv", np.column_stack([users, items, values, times])
        np.savetxt(file, rows, "%d", ",", header="user,item,rating,timestamp", comments="")
        installation.run("import", file)
        installation.run("train")
        if self.described_items:
            file, choice = installation.folder / "items.jsonl", random.Random(0)
            file.write_text("\n".join(json.dumps(entry(n, choice)) for n in range(self.described_items)))
            installation.run("import", "--items", file)


def entry(item, rng):
    """An item always has the same attributes, and their values are drawn."""
    names = random.Random(item).sample(range(ATTRIBUTE_NAMES), ATTRIBUTES_AN_ITEM)
    return {"item": str(item), "attributes": {f"a{name}": rng.randrange(100) for name in names}}
