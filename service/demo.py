"""The demo's data: generated ratings, and invented titles whose genres are the planted tastes."""

import itertools

import numpy as np

from penchant import times
from penchant.items import Edit
from penchant.store import catalogue, events
from penchant.store.database import Store
from penchant.synthetic import generate

# A title joins one word of each list, so that it gives its genre away.
_GENRES = {
    "Science fiction": (
        "Orbital Quantum Lunar Binary Photon Martian Android Stellar",
        "Drift Protocol Colony Signal Horizon Paradox Engine Outpost",
    ),
    "Romance": (
        "Summer Parisian Tender Moonlit Secret Reckless Autumn Seaside",
        "Letters Promises Waltz Vows Courtship Serenade Hearts Wedding",
    ),
    "Crime": (
        "Crooked Downtown Final Missing Counterfeit Harbour Cold Unsolved",
        "Alibi Witness Heist Verdict Ransom Motive Precinct Getaway",
    ),
    "Comedy": (
        "Accidental Awkward Unlikely Hopeless Amateur Reluctant Clueless Substitute",
        "Roommates Uncle Holiday Butler Mayor Neighbours Interns Picnic",
    ),
    "Fantasy": (
        "Dragon Enchanted Elder Silver Goblin Starlit Runic Wizard's",
        "Crown Kingdom Grove Prophecy Throne Quest Amulet Gate",
    ),
    "Horror": (
        "Haunted Hollow Cursed Whispering Buried Pale Rotting Nameless",
        "Cellar Asylum Crypt Marsh Attic Ritual Lodger Harvest",
    ),
}
_USERS = 800
_RATINGS = 30_000
_SPAN_MILLISECONDS = 365 * 86_400_000


def user_id(key: int) -> str:
    return f"user-{key + 1}"


def load_if_empty(store: Store) -> None:
    if store.state().user_count:
        return
    random, now = np.random.default_rng(0), times.now()
    titles_by_genre = [
        random.permutation([" ".join(words) for words in itertools.product(first.split(), second.split())])
        for first, second in _GENRES.values()
    ]
    # The generator deals items to the genres in turn.
    titles = [str(title) for row in zip(*titles_by_genre, strict=True) for title in row]
    items = [title.lower().replace("'", "").replace(" ", "-") for title in titles]
    planted = generate(_USERS, len(items), _RATINGS, len(_GENRES))
    genres = np.array(list(_GENRES))[planted.item_genres].tolist()
    edits = [
        Edit(item, {"title": title, "categories": [genre], "attributes": {"synthetic": True}})
        for item, title, genre in zip(items, titles, genres, strict=True)
    ]
    catalogue.edit(store, edits)

    data = planted.data
    # More ratings fall on recent days, as in a service that grows.
    rated_at = now - (_SPAN_MILLISECONDS * random.triangular(0, 0, 1, len(data))).astype(np.int64)
    rows = zip(data.users.tolist(), data.items.tolist(), data.values.tolist(), rated_at.tolist(), strict=True)
    events.write(store, [[events.Rating(user_id(u), items[i], value, at) for u, i, value, at in rows]])
