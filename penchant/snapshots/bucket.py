"""Snapshots in S3. The endpoint, region and credentials come from the usual AWS_* variables."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from penchant.errors import Unavailable
from penchant.snapshots.format import Damaged

_TRANSFERS = 4


class Bucket:
    def __init__(self, url: str) -> None:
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

    def download(self, path: str, names: Iterable[str], folder: Path) -> None:
        def fetch(name: str) -> None:
            try:
                stream = self._s3.get(f"{path}/{name}").stream()
            except FileNotFoundError:
                raise Damaged(f"{name} is missing") from None
            with (folder / name).open("xb") as file:
                file.writelines(stream)

        with self._reaching(), ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(fetch, names))

    def paths(self, epoch: str) -> list[str]:
        with self._reaching():
            return list(self._s3.list_with_delimiter(epoch)["common_prefixes"])

    def remove(self, path: str) -> None:
        with self._reaching():
            for found in self._s3.list(path):
                self._s3.delete([one["path"] for one in found])

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            cause = re.sub(r"\s+", " ", str(error).partition("\n\nDebug source")[0])
            raise Unavailable(
                f"The snapshot bucket {self._url} is not available: {cause}. "
                "Check PENCHANT_SNAPSHOT_URL and the AWS_* variables."
            ) from error
