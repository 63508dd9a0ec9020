"""The keys that a worker accepts."""

import asyncio
import os
import secrets
from contextlib import suppress
from functools import partial
from hmac import compare_digest
from pathlib import Path
from time import monotonic

from penchant.errors import PenchantError
from penchant.store.database import Store, Unavailable
from penchant.store.keys import Right, digest, rights


def saved_key(file: Path) -> str:
    """Return the key in `file`. If there is no such file, make one that only its owner can read."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), open(file, "x", opener=partial(os.open, mode=0o600)) as new:
            print(secrets.token_urlsafe(32), file=new)
        key = file.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise PenchantError(f"Cannot keep the API key in {file}: {error}. Set PENCHANT_API_KEY.") from None
    if not key:
        raise PenchantError(f"{file} is empty. Delete it to get a new key, or set PENCHANT_API_KEY.")
    return key


class Keyring:
    """The main key, which has every right, and a copy of the stored keys that outlasts an outage."""

    def __init__(self, main_key: str) -> None:
        self._main = {digest(main_key.encode()): Right.admin}
        self._rights = self._main
        self._reading = asyncio.Lock()
        self._read_at = 0.0

    def right_of(self, key: bytes) -> Right | None:
        given = digest(key)
        for known, right in self._rights.items():
            if compare_digest(known, given):
                return right
        return None

    async def reload(self, store: Store) -> None:
        """Take in every change made before this call. Callers that wait together share one query."""
        asked_at = monotonic()
        async with self._reading:
            if self._read_at <= asked_at:
                self._read_at = monotonic()
                with suppress(Unavailable):
                    self._rights = self._main | await asyncio.to_thread(rights, store)
