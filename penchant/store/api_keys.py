"""API keys with limited rights. Only their hashes are stored."""

import hashlib
import secrets
from enum import IntEnum
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from penchant.errors import PenchantError
from penchant.ids import check_id
from penchant.store import tables
from penchant.store.database import Store

_keys = tables.api_keys.c


class Right(IntEnum):
    """Each right includes those below it."""

    public = 1
    read = 2
    write = 3
    admin = 4


class ApiKey(NamedTuple):
    name: str
    right: Right
    created_at: int
    digest: bytes


def digest(secret: bytes) -> bytes:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret).digest()


def create(store: Store, name: str, right: Right) -> str:
    """Store a new key and return its secret, which cannot be had again."""
    try:
        check_id(name)
    except ValueError as error:
        raise PenchantError(f"A key's name follows the rules for ids: {error}.") from None
    secret = f"penchant_{right.name}_{secrets.token_urlsafe(32)}"
    with store.change() as change:
        if change.connection.scalar(select(_keys.name).where(_keys.name == name)):
            raise PenchantError(f"There is already a key named {name!r}. Revoke it, or choose another name.")
        row = {"name": name, "digest": digest(secret.encode()).hex(), "right_name": right.name}
        change.connection.execute(insert(tables.api_keys).values(**row, created_at=change.now))
    return secret


def revoke(store: Store, name: str) -> None:
    with store.change() as change:
        if not change.connection.execute(delete(tables.api_keys).where(_keys.name == name)).rowcount:
            raise PenchantError(f"There is no key named {name!r}. See `penchant keys list`.")


def list_keys(store: Store) -> list[ApiKey]:
    with store.connect() as connection:
        rows = connection.execute(select(tables.api_keys).order_by(_keys.created_at))
        return [
            ApiKey(row.name, Right[row.right_name], row.created_at, bytes.fromhex(row.digest)) for row in rows
        ]


def rights(store: Store) -> dict[bytes, Right]:
    """Return each key's right by its `digest`."""
    return {key.digest: key.right for key in list_keys(store)}
