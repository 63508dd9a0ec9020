"""Pages of stored ratings and seen events, newest first."""

import re
from collections.abc import Callable

from penchant.service.http.problems import Problem
from penchant.service.live.reading import Reading
from penchant.service.schemas.requests import PageOptions
from penchant.store.ratings import Entry

_CURSOR = re.compile(r"(-?[0-9]{1,17})_([0-9]{1,9})")


async def read_page(
    reading: Reading, query: Callable[..., list[Entry]], key: int | None, options: PageOptions
) -> tuple[list[Entry], str | None]:
    """Return the lines of one user or item, and the next page's cursor if there is such a page."""
    after = None
    if options.cursor:
        if not (parts := _CURSOR.fullmatch(options.cursor)):
            raise Problem.in_field("cursor", "should be the next_cursor of the page before")
        after = int(parts[1]), int(parts[2])
    reading.require_database()
    if key is None:
        return [], None
    lines = await reading.fetch_by_key(lambda store, rows: query(store, key, after, options.limit + 1, rows))
    await reading.scheduler.take_turn(len(lines))
    page = lines[: options.limit]
    return page, "{}_{}".format(*page[-1].cursor) if len(lines) > len(page) else None
