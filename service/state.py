"""What a worker is given, and what its routes and middleware share while it serves."""

from dataclasses import dataclass, field
from pathlib import Path

from penchant.service.http.routing import Api
from penchant.service.live.commits import Commits
from penchant.service.live.view import LiveView
from penchant.service.monitoring.counters import Counters
from penchant.service.monitoring.live_error import LiveError
from penchant.service.monitoring.statistics import StatisticsCache
from penchant.settings import Settings
from penchant.snapshots.storage import SnapshotStore


@dataclass(frozen=True, slots=True)
class ServerConfig:
    """The same for all workers of one server."""

    settings: Settings
    api_key: str | None = field(repr=False)  # None under --no-auth
    metrics_folder: Path
    is_demo: bool = False


@dataclass(frozen=True, slots=True)
class WorkerState:
    config: ServerConfig
    snapshots: SnapshotStore
    view: LiveView
    commits: Commits
    counters: Counters
    live_error: LiveError
    statistics: StatisticsCache


class App(Api):
    worker: WorkerState  # from start-up on
