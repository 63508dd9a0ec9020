"""Where members and trials run: on local threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from penchant.errors import PenchantError

Shared = TypeVar("Shared")


@dataclass(frozen=True, slots=True)
class Workers:
    submit: Callable[..., Future[Any]]
    _share: Callable[[Any], Any]

    def share(self, value: Shared) -> Shared:
        """Send a value to each worker once. The result stands for it as an argument of `submit` only."""
        return self._share(value)  # type: ignore[no-any-return]


@contextmanager
def open_workers(threads: int, scheduler: str | None = None) -> Iterator[Workers]:
    # The parallelism is ours. BLAS's own threads would fight it, and change the order of sums.
    with threadpool_limits(1, "blas"), _cluster(scheduler) if scheduler else _pool(threads) as workers:
        yield workers


@contextmanager
def _pool(threads: int) -> Iterator[Workers]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield Workers(pool.submit, lambda value: value)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PenchantError("Training on Dask needs the `dask` extra: pip install '.[dask]'.") from None
    try:
        client = Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, timeout=60)
    except OSError as error:
        raise PenchantError(f"The Dask scheduler at {scheduler} has no workers to offer: {error}") from None
    with client:
        executor = client.get_executor(pure=False)  # type: ignore[no-untyped-call]

        def share(value: object) -> object:
            return client.scatter([value], broadcast=True, hash=False)[0]  # type: ignore[no-untyped-call]

        try:
            yield Workers(lambda *call: executor.submit(_on_one_thread, *call), share)
        except (CancelledError, KilledWorker, OSError) as error:
            raise PenchantError(
                f"The Dask cluster at {scheduler} lost its scheduler or its workers midway."
            ) from error


def _on_one_thread(function: Callable[..., Any], *arguments: object) -> object:
    threadpool_limits(1, "blas")
    return function(*arguments)
