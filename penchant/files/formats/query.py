"""The result of a query on the user's own database."""

from dataclasses import dataclass, field
from decimal import Decimal

import orjson

from penchant.files.formats.delimited import spooled_rows
from penchant.files.options import Source
from penchant.files.workspace import Workspace
from penchant.store.bulk.foreign import query_rows


@dataclass(frozen=True, slots=True)
class SqlSource:
    url: str = field(repr=False)
    sql: str


def read_query(space: Workspace, query: SqlSource) -> Source:
    rows = query_rows(query.url, query.sql)
    names = next(rows)
    compound = set()

    def text(position: int, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, list | dict | bool):
            compound.add(position)
            return orjson.dumps(value, default=str).decode()
        if isinstance(value, float | Decimal) and float(value).is_integer():
            return str(int(value))
        if isinstance(value, bytes):
            return value.hex()
        return "" if value is None else str(value)

    records = ((line, list(map(text, range(len(names)), row)), None) for line, row in enumerate(rows, 1))
    space.run(f"CREATE VIEW records AS {spooled_rows(space, records)}")
    return Source("the query's result", names, place="row", exact=True, compound=frozenset(compound))
