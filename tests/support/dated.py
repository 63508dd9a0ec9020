"""Generated ratings with times, which end years ago, and a catalogue for them."""

from penchant import synthetic

END = 1_700_000_000_000
GENRES = 4


def dated_ratings(users, items, ratings):
    """Return rows for POST /ratings, oldest first. People go through a genre from its low numbers up."""
    data = synthetic.dated(synthetic.generate(users, items, ratings, GENRES), end=END).data
    columns = (column.tolist() for column in (data.times, data.users, data.items, data.values))
    return [
        {"user": f"u{user}", "item": f"i{item}", "rating": rating, "rated_at": time}
        for time, user, item, rating in sorted(zip(*columns, strict=True))
    ]


def entries(items):
    """Two items in a row of one genre share a word of their titles, and a group."""
    return [
        {
            "item": f"i{item}",
            "title": f"Saga{item % GENRES}x{item // (2 * GENRES)} volume{item}",
            "categories": [f"genre-{item % GENRES}"],
            "group": f"saga-{item % GENRES}-{item // (2 * GENRES)}",
            "attributes": {"price": item},
        }
        for item in range(items)
    ]
