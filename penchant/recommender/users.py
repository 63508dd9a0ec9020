"""Every user's key and last change, in about 20 bytes each. A dictionary of the ids would take 150."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import NO_KEYS, Keys

_MAX_RECENT = 20_000
_ERASED = -1


@dataclass(frozen=True, slots=True)
class UserChanges:
    """Users that were added, changed, erased or made dormant. An id stands here as its `hash`."""

    keys: Keys
    hashes: NDArray[np.int64]
    revisions: NDArray[np.int64]
    erased: NDArray[np.bool_]

    @classmethod
    def of(cls, keys: Sequence[int], ids: Sequence[str], revision: int) -> Self:
        """Describe users who were added or changed at one revision."""
        hashes, count = np.fromiter(map(hash, ids), np.int64), len(ids)
        return cls(np.array(keys, np.int32), hashes, np.full(count, revision), np.zeros(count, np.bool_))


class UserDirectory:
    """Finds users by the 64-bit hash of their id, which Python keys with a secret of the process.

    Among a million users, one look-up in 2 × 10¹³ takes an unknown id for one of them.
    """

    def __init__(self) -> None:
        self._hashes = np.empty(0, np.int64).data
        self._keys = NO_KEYS.data
        self._recent: dict[int, int] = {}
        self._revisions = np.empty(0, np.int64)
        self._count = 0

    def key(self, id: str) -> int | None:
        hashed = hash(id)
        key = self._recent.get(hashed)
        if key is None:
            at = bisect_left(self._hashes, hashed)
            if at == len(self._hashes) or self._hashes[at] != hashed:
                return None
            key = self._keys[at]
        return None if self._revisions.item(key) == _ERASED else key

    def revision(self, key: int) -> int:
        """Return the revision of the user's last change. Above a model's, the model has not seen it."""
        return self._revisions.item(key)

    def apply(self, changes: UserChanges) -> None:
        if not len(changes.keys):
            return
        count = int(changes.keys.max()) + 1
        if count > len(self._revisions):
            self._revisions = np.pad(self._revisions, (0, count + count // 8 - len(self._revisions)))
        # A dormant user comes back under the same key.
        is_new = (changes.keys >= self._count) | (self._revisions[changes.keys] == _ERASED)
        is_new &= ~changes.erased
        self._revisions[changes.keys] = np.where(changes.erased, _ERASED, changes.revisions)
        self._count = max(self._count, count)
        if is_new.any():
            self._add(changes.hashes[is_new], changes.keys[is_new])

    def _add(self, hashes: NDArray[np.int64], keys: Keys) -> None:
        if len(self._recent) + len(keys) <= _MAX_RECENT:
            self._recent.update(zip(hashes.tolist(), keys.tolist(), strict=True))
            return
        hashes = np.concatenate([self._hashes, np.fromiter(self._recent, np.int64), hashes])
        keys = np.concatenate([self._keys, np.fromiter(self._recent.values(), np.int32), keys])
        # An id that came back after its erasure must lead to the new key alone.
        is_live = self._revisions[keys] != _ERASED
        hashes, keys = hashes[is_live], keys[is_live]
        order = np.argsort(hashes, kind="stable")
        self._hashes, self._keys, self._recent = hashes[order].data, keys[order].data, {}
