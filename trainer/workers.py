"""Running members and trials, on local threads or on a Dask cluster, and reporting how far they are."""

import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from penchant.errors import PenchantError
from penchant.progress import ReportProgress

Shared = TypeVar("Shared")

_WORKER_WAIT_SECONDS = 60
_ATTEMPTS = 4
# Tasks wait here, where they can be cancelled. This many are let through even if few workers have joined yet.
_LEAST_TASKS = 8
_this_thread = threading.local()


@dataclass(frozen=True, slots=True)
class Workers:
    submit: Callable[..., Future[Any]]
    _share: Callable[[Any], Any]

    def share(self, value: Shared) -> Shared:
        """Send a value to each worker once. The result stands for it as an argument of `submit` only."""
        return self._share(value)  # type: ignore[no-any-return]


@dataclass(frozen=True, slots=True)
class Progress:
    report: ReportProgress

    def gather(self, stage: str, running: Collection[Future[Any]]) -> list[Any]:
        """Wait for the tasks, reporting each as it ends, and return their results in order."""
        if running:
            self.report(stage, 0, len(running))
        for done, future in enumerate(as_completed(running), 1):
            future.result()
            self.report(stage, done, len(running))
        return [future.result() for future in running]


def stop_if_abandoned() -> None:
    """A task calls this between its passes over the data, so that it ends soon after Ctrl-C or a failure."""
    if (abandoned := getattr(_this_thread, "abandoned", None)) and abandoned.is_set():
        raise CancelledError


class _OneBlasThread:
    """The parallelism is ours. BLAS's own threads would fight it, and change the order of sums.

    The limit is the whole process's, so it holds from the start of the first training to the end of the last.
    """

    def __init__(self) -> None:
        self._lock, self._trainings, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._limit.enter_context(threadpool_limits(1, "blas"))
            self._trainings += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._trainings -= 1
            if not self._trainings:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


@contextmanager
def open_workers(threads: int, scheduler: str | None = None) -> Iterator[Workers]:
    with _ONE_BLAS_THREAD, _cluster(scheduler) if scheduler else _pool(threads) as workers:
        yield workers


@contextmanager
def _pool(threads: int) -> Iterator[Workers]:
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "abandoned", abandoned))
    try:
        yield Workers(pool.submit, lambda value: value)
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PenchantError("Training on Dask needs the `dask` extra: pip install '.[dask]'.") from None
    try:
        client = Client(scheduler, set_as_default=False)  # type: ignore[no-untyped-call]
        client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
    except OSError as error:
        raise PenchantError(f"The Dask scheduler at {scheduler} has no workers to offer: {error}") from None
    with client, _pool(max(sum(client.nthreads().values()), _LEAST_TASKS)) as waiting:  # type: ignore[no-untyped-call]
        try:
            yield Workers(partial(waiting.submit, _run_on, client), _Scattered)
        except (CancelledError, KilledWorker, OSError) as error:
            raise PenchantError(
                f"The Dask cluster at {scheduler} lost its scheduler or its workers midway."
            ) from error


@dataclass(slots=True)
class _Scattered:
    """A value for the workers. Dask thins out its copies and cannot compute it again, so it is kept here."""

    value: object
    future: object = None
    lock: threading.Lock = field(default_factory=threading.Lock)

    def send(self, client: Any, lost: object) -> object:
        """Return the workers' copy, and make one if there is none yet or it is still the `lost` one."""
        with self.lock:
            if self.future is None or self.future is lost:
                [self.future] = client.scatter(
                    [self.value], broadcast=True, hash=False, timeout=_WORKER_WAIT_SECONDS
                )
            return self.future


def _run_on(client: Any, *call: object) -> object:
    """Run a task on the cluster, and again if its inputs were lost with a worker."""
    sent: list[object] = [None] * len(call)

    def attempt() -> object:
        sent[:] = (
            one.send(client, lost) if isinstance(one, _Scattered) else one
            for one, lost in zip(call, sent, strict=True)
        )
        return client.submit(_on_one_thread, *sent, pure=False).result()

    for _ in range(_ATTEMPTS - 1):
        try:
            return attempt()
        except (CancelledError, OSError) as error:
            if client.status != "running" or isinstance(error, TimeoutError):
                raise
    return attempt()


def _on_one_thread(function: Callable[..., Any], *arguments: object) -> object:
    threadpool_limits(1, "blas")
    return function(*arguments)
