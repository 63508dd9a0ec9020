"""ASGI middleware that decides who may ask. A request is refused before its body is read."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import Receive, Scope, Send

from penchant.service.http.problems import Problem
from penchant.service.http.routing import Api
from penchant.service.keyring import Keyring
from penchant.store.api_keys import Right

_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_NO_KEY = Problem(401, "Send the API key in a header: `Authorization: Bearer KEY`.", _CHALLENGE)
_UNKNOWN_KEY = Problem(401, "This key is unknown, or has been revoked.", _CHALLENGE)
_NOT_LOCAL = Problem(403, "Without a key the service answers only to localhost. Start it with a key.")
_NOT_JSON = Problem(415, "Send this request with `Content-Type: application/json`.")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class KeyGuard:
    """Lets a request through if its key has the right that its route needs."""

    def __init__(self, api: Api, keyring: Keyring) -> None:
        self._api = api
        self._keyring = keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (needed := self._right_needed(scope)):
            scheme, _, key = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer":
                return await _NO_KEY.response()(scope, receive, send)
            key = key.strip()
            right = self._keyring.right_of(key) or await self._right_of_new(key)
            if right is None:
                return await _UNKNOWN_KEY.response()(scope, receive, send)
            if right < needed:
                detail = f"This route needs the right `{needed.name}`, and the key has `{right.name}`."
                return await Problem(403, detail).response()(scope, receive, send)
            scope["right"] = right
        return await self._api(scope, receive, send)

    def _right_needed(self, scope: Scope) -> Right | None:
        if route := self._api.match(scope):
            return route.right
        return None if scope["path"].startswith("/static/") else Right.public

    async def _right_of_new(self, key: bytes) -> Right | None:
        """A key works as soon as it is made."""
        view = self._api.state.view
        if not view.poller.is_cut_off:
            await self._keyring.reload(view.store)
        return self._keyring.right_of(key)


class LocalGuard:
    """Stands in for the key under --no-auth: it keeps out the web pages in this machine's browser."""

    def __init__(self, api: Api) -> None:
        self._api = api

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
            if (route := self._api.match(scope)) and route.right:
                scope["right"] = Right.admin
        return await self._api(scope, receive, send)


def _names_loopback(host_header: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    return False
