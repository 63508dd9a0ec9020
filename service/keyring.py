"""The keys that a worker accepts."""

import asyncio
import fcntl
import secrets
from contextlib import suppress
from hmac import compare_digest
from pathlib import Path
from time import monotonic

from penchant.errors import PenchantError, Unavailable
from penchant.store.api_keys import Right, digest, rights
from penchant.store.database import Store

# Anybody can cause a read by sending an unknown key, so reads are at least this far apart.
_READ_SECONDS = 0.05


def saved_key(file: Path) -> str:
    """Return the key in `file`. If it holds none, save a new one that only its owner can read."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
        with file.open("r+", encoding="utf-8-sig") as saved:
            # Servers that start together have to agree on one key.
            fcntl.flock(saved, fcntl.LOCK_EX)
            if key := saved.read().strip():
                return key
            file.chmod(0o600)
            file.write_text((key := secrets.token_urlsafe(32)) + "\n")
            return key
    except (OSError, UnicodeError) as error:
        raise PenchantError(f"Cannot keep the API key in {file}: {error}. Set PENCHANT_API_KEY.") from None


class Keyring:
    """The main key, which has every right, and a copy of the stored keys that outlasts an outage."""

    def __init__(self, main_key: str) -> None:
        self._main = {digest(main_key.encode()): Right.admin}
        self._rights = self._main
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None
        self._may_read_at = 0.0

    def right_of(self, key: bytes) -> Right | None:
        given = digest(key)
        for known, right in self._rights.items():
            if compare_digest(known, given):
                return right
        return None

    async def reload(self, store: Store) -> None:
        """Take in every change made before this call. Callers that wait together share one query."""
        self._next_read = self._next_read or asyncio.create_task(self._read(store))
        await asyncio.shield(self._next_read)

    async def _read(self, store: Store) -> None:
        async with self._reading:
            await asyncio.sleep(self._may_read_at - monotonic())
            self._next_read, self._may_read_at = None, monotonic() + _READ_SECONDS
            with suppress(Unavailable):
                self._rights = self._main | await asyncio.to_thread(rights, store)
