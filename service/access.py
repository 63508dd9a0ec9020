"""Who may ask: API keys, and the middleware that checks them before a request's body is read."""

import asyncio
import fcntl
import secrets
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from pathlib import Path
from time import monotonic
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.errors import PenchantError, Unavailable
from penchant.service.http.problems import Problem
from penchant.service.state import App
from penchant.store.api_keys import Right, digest, rights
from penchant.store.database import Store

# Anybody can cause a read by sending an unknown API key, so reads are at least this far apart.
_READ_SECONDS = 0.05

_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_NO_API_KEY = Problem(401, "Send the API key in a header: `Authorization: Bearer KEY`.", _CHALLENGE)
_UNKNOWN_API_KEY = Problem(401, "This key is unknown, or has been revoked.", _CHALLENGE)
_NOT_LOCAL = Problem(403, "Without a key the service answers only to localhost. Start it with a key.")
_NOT_JSON = Problem(415, "Send this request with `Content-Type: application/json`.")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def saved_api_key(file: Path) -> str:
    """Return the API key in `file`. If it holds none, save a new one that only its owner can read."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)
        with file.open("r+", encoding="utf-8-sig") as saved:
            # Servers that start together have to agree on one key.
            fcntl.flock(saved, fcntl.LOCK_EX)
            if api_key := saved.read().strip():
                return api_key
            file.chmod(0o600)
            file.write_text((api_key := secrets.token_urlsafe(32)) + "\n")
            return api_key
    except (OSError, UnicodeError) as error:
        raise PenchantError(f"Cannot keep the API key in {file}: {error}. Set PENCHANT_API_KEY.") from None


class Keyring:
    """The main API key, which has every right, and a copy of the stored ones that outlasts an outage."""

    def __init__(self, main_api_key: str) -> None:
        self._main = {digest(main_api_key.encode()): Right.admin}
        self._rights = self._main
        self._reading = asyncio.Lock()
        self._next_read: asyncio.Task[None] | None = None
        self._may_read_at = 0.0

    def right_of(self, api_key: bytes) -> Right | None:
        given = digest(api_key)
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


class ApiKeyGuard:
    """Lets a request through if its API key has the right that its route needs."""

    def __init__(self, inner: ASGIApp, keyring: Keyring) -> None:
        self._inner = inner
        self._keyring = keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app: App = scope["app"]
        if scope["type"] == "http" and (needed := app.right_needed(scope)):
            scheme, _, api_key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer":
                return await _NO_API_KEY.response()(scope, receive, send)
            api_key = api_key.strip()
            right = self._keyring.right_of(api_key) or await self._right_of_new(app, api_key)
            if right is None:
                return await _UNKNOWN_API_KEY.response()(scope, receive, send)
            if right < needed:
                detail = f"This route needs the right `{needed.name}`, and the key has `{right.name}`."
                return await Problem(403, detail).response()(scope, receive, send)
            scope["right"] = right
        return await self._inner(scope, receive, send)

    async def _right_of_new(self, app: App, api_key: bytes) -> Right | None:
        """An API key works as soon as it is made."""
        view = app.worker.view
        if not view.poller.is_cut_off:
            await self._keyring.reload(view.store)
        return self._keyring.right_of(api_key)


class LocalGuard:
    """Stands in for the API key under --no-auth: it keeps out the web pages in this machine's browser."""

    def __init__(self, inner: ASGIApp) -> None:
        self._inner = inner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            # A site can point its own name at 127.0.0.1, but its requests still carry that name.
            if not _names_loopback(headers.get(b"host", b"localhost")):
                return await _NOT_LOCAL.response()(scope, receive, send)
            # POST is the only write that a page may send to another origin unasked, and never as JSON.
            # Routes check the type of a body, which leaves those that take none.
            is_from_page = scope["method"] == "POST" and b"origin" in headers
            if is_from_page and not headers.get(b"content-type", b"").startswith(b"application/json"):
                return await _NOT_JSON.response()(scope, receive, send)
            app: App = scope["app"]
            if app.right_needed(scope):
                scope["right"] = Right.admin
        return await self._inner(scope, receive, send)


def _names_loopback(host_header: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    return False
