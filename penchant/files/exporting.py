"""What an export holds."""

from pathlib import Path

from penchant.files.options import Subject
from penchant.files.writers import ColumnType, write_rows
from penchant.store.bulk.dumps import all_items, all_pairs
from penchant.store.bulk.merging import RATINGS, SEEN
from penchant.store.database import Store

COLUMNS: dict[str, dict[str, ColumnType]] = {
    "ratings": {"user": "text", "item": "text", "rating": "number", "rated_at": "time"},
    "seen": {"user": "text", "item": "text", "dismissed": "flag", "seen_at": "time"},
    "items": {
        "item": "text",
        "title": "text",
        "categories": "list",
        "group": "text",
        "hidden": "flag",
        "attributes": "object",
        "added_at": "time",
    },
    "recommendations": {
        "user": "text",
        "rank": "integer",
        "item": "text",
        "score": "number",
        "rating": "number",
    },
}


def export(store: Store, kind: Subject, path: Path, format: str | None = None) -> int:
    if kind != "items":
        return write_rows(
            path, format, COLUMNS[kind], all_pairs(store, RATINGS if kind == "ratings" else SEEN)
        )
    rows = (
        (
            item.id,
            item.title,
            item.categories,
            item.group,
            item.hidden,
            item.attributes or None,
            item.added_at,
        )
        for item in all_items(store)
    )
    return write_rows(path, format, COLUMNS[kind], rows)
