"""Snapshots in S3. The endpoint, region and credentials come from the usual AWS_* variables."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError, PermissionDeniedError
from obstore.store import S3Store

from penchant.errors import PenchantError, Unavailable
from penchant.snapshots.format import MANIFEST, Damaged, Missing

_TRANSFERS = 4
# To whoever may not list the bucket, S3 says of a missing object that it is forbidden.
_ABSENT = FileNotFoundError, PermissionDeniedError
_ADVICE = "Check PENCHANT_SNAPSHOT_URL and the AWS_* variables."

_PORT = r"([0-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_ENDPOINT = (
    rf"(?i)https?://([\w.-]+|\[[0-9a-f:.]+\])(:{_PORT})?(/[\w./~%-]*)?",
    "a URL, such as http://s3.internal:8333",
)
_REGION = r"[\w.-]*", "a region's name, such as eu-west-1"
_TOKEN = r"[ -~]*", "one line of plain text"
# With any other value, the client panics in the middle of a request.
_VARIABLES = {
    "AWS_ENDPOINT": _ENDPOINT,
    "AWS_ENDPOINT_URL": _ENDPOINT,
    "AWS_ENDPOINT_URL_S3": _ENDPOINT,
    "AWS_REGION": _REGION,
    "AWS_DEFAULT_REGION": _REGION,
    "AWS_ACCESS_KEY_ID": _TOKEN,
    "AWS_SESSION_TOKEN": _TOKEN,
}


class Bucket:
    def __init__(self, url: str) -> None:
        if not re.fullmatch(r"s3://[\w.-]+(/.*)?", url, re.ASCII):
            raise PenchantError("PENCHANT_SNAPSHOT_URL must name a bucket, as in s3://bucket/prefix.")
        for name, (pattern, meaning) in _VARIABLES.items():
            if name in os.environ and not re.fullmatch(pattern, os.environ[name], re.ASCII):
                raise PenchantError(f"{name} must be {meaning}.")
        self._url = url
        with self._reaching():
            self._s3 = S3Store.from_url(
                url,
                # Whoever writes an http:// endpoint means it. A large array may take long, but not stall.
                client_options={"allow_http": True, "read_timeout": "20s", "timeout": "1h"},
                # Callers try again by themselves, and serve on meanwhile.
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=30)},
            )

    def upload(self, folder: Path, path: str) -> None:
        with self._reaching(), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(lambda file: self._s3.put(f"{path}/{file.name}", file), folder.iterdir()))

    def download_manifest(self, path: str, folder: Path) -> None:
        with self._reaching():
            if absence := self._fetch(path, MANIFEST, folder):
                raise Missing(
                    f"The snapshot {path} is missing from the bucket {self._url}, or may not be read: "
                    f"{_cause_of(absence)}. {_ADVICE}"
                )

    def download(self, path: str, names: Iterable[str], folder: Path) -> None:
        """Fetch files that the snapshot's manifest names."""

        def fetch(name: str) -> None:
            if self._fetch(path, name, folder):
                # The credentials may have expired since the manifest was read.
                self._s3.head(f"{path}/{MANIFEST}")
                raise Damaged(f"{name} is missing")

        with self._reaching(), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(fetch, names))

    def has(self, path: str) -> bool:
        with self._reaching():
            try:
                self._s3.head(f"{path}/{MANIFEST}")
            except _ABSENT:
                return False
        return True

    def probe(self, name: str) -> None:
        """Raise Unavailable unless an object can be written and read back."""
        with self._reaching():
            self._s3.put(name, b"probe")
            try:
                self._s3.head(name)
            finally:
                self._s3.delete(name)

    def paths(self, epoch: str) -> list[str]:
        with self._reaching():
            return list(self._s3.list_with_delimiter(epoch)["common_prefixes"])

    def remove(self, path: str) -> None:
        with self._reaching():
            for found in self._s3.list(path):
                self._s3.delete([one["path"] for one in found])

    def _fetch(self, path: str, name: str, folder: Path) -> Exception | None:
        """Download an object, or return the error that says that there is none."""
        try:
            stream = self._s3.get(f"{path}/{name}").stream()
        except _ABSENT as error:
            return error
        with (folder / name).open("xb") as file:
            file.writelines(stream)
        return None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError, ValueError) as error:
            raise Unavailable(
                f"The snapshot bucket {self._url} is not available: {_cause_of(error)}. {_ADVICE}"
            ) from error


def _cause_of(error: Exception) -> str:
    return re.sub(r"\s+", " ", str(error).partition("\n\nDebug source")[0])
