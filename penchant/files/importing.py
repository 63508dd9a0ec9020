"""An import from start to end: read, check, and merge into the store."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from penchant.errors import PenchantError
from penchant.files import catalogue, events, rejects
from penchant.files.formats.query import SqlSource, read_query
from penchant.files.formats.unpacking import read_file
from penchant.files.options import ReadOptions, Source
from penchant.files.workspace import Workspace, open_workspace
from penchant.progress import ReportProgress
from penchant.scale import Scale
from penchant.store.bulk.catalogue import merge_items
from penchant.store.bulk.merging import RATINGS, SEEN, MergeResult, Policy, Start, merge
from penchant.store.database import Store


@dataclass(frozen=True, slots=True)
class Import:
    """Imports everything or nothing, and tells `say` what it understood."""

    source: Path | SqlSource
    options: ReadOptions = field(default_factory=ReadOptions)
    policy: Policy = field(default_factory=Policy)
    scale: Scale | None = None
    # With a folder, bad rows go to a file there and do not stop the import.
    rejects_folder: Path | None = None
    say: Callable[[str], object] = lambda _: None
    report_progress: ReportProgress = lambda stage, done, total: None

    def __post_init__(self) -> None:
        if self.policy.mirror and self.rejects_folder:
            raise PenchantError(
                "--mirror would delete what --skip-bad skips. Leave bad rows out of the source."
            )
        if self.policy.mirror and self.options.subject == "items":
            raise PenchantError(
                "--mirror would erase missing items with their ratings. Import `hidden` instead."
            )

    def run(self, store: Store, launched_at: float | None = None) -> Counter[MergeResult]:
        """`launched_at` is by default now. A command is launched well before its libraries have loaded."""
        start = Start.of(store, launched_at)
        state = start.state
        if self.scale and state.chosen_scale not in (None, self.scale):
            raise PenchantError(
                f"The scale is {state.scale}. Change it with `penchant scale -- {self.scale}`."
            )
        self.report_progress("Reading", 0, 0)
        with open_workspace() as workspace:
            if isinstance(self.source, SqlSource):
                source = read_query(workspace, self.source)
            else:
                source = read_file(workspace, self.source, self.options)
            self.say(f"Format: {source.format}{'' if source.has_header else ', without a header'}")
            if self.options.subject == "items":
                return self._items(workspace, source, store)
            return self._events(workspace, source, store, self.scale or state.chosen_scale, start)

    def _items(self, workspace: Workspace, source: Source, store: Store) -> Counter[MergeResult]:
        self.say(f"Columns: {catalogue.check_items(workspace, source, self.options)}")
        self._screen(workspace, source)
        edits, repeats = catalogue.keep_last(workspace)
        if repeats:
            self.say(f"Repeated items: {repeats:,} (the last of each is kept)")
        self.report_progress("Saving", 0, 0)
        return merge_items(store, edits, self.policy)

    def _events(
        self, workspace: Workspace, source: Source, store: Store, known: Scale | None, start: Start
    ) -> Counter[MergeResult]:
        are_ratings = self.options.subject == "ratings"
        self.say(f"Columns: {events.gather_entries(workspace, source, self.options)}")
        scale = events.check_entries(workspace, source, self.options, known if are_ratings else None)
        if scale:
            self.say(f"Scale: {scale}{'' if known else ', the narrowest usual one that fits'}")
        if self.options.unrated:
            self.say(f"Dropped as unrated: {events.count_unrated(workspace):,}")
        if period := events.period(workspace):
            self.say(f"Times: {period}")
        self._screen(workspace, source)
        rows, repeats = events.keep_newest(workspace, are_ratings, store.now(), self.report_progress)
        if repeats:
            self.say(f"Repeated pairs: {repeats:,} (the newest of each is kept, or else the last)")
        self.say(f"Rows: {rows.count:,}, users: {len(rows.users):,}, items: {len(rows.items):,}")
        return merge(store, RATINGS if are_ratings else SEEN, rows, scale, self.policy, start, self.say)

    def _screen(self, workspace: Workspace, source: Source) -> None:
        if not (bad := rejects.count_bad(workspace)):
            return
        if self.rejects_folder is None:
            raise rejects.refusal(workspace, source, bad, self.options.wording)
        where = (
            ""
            if self.policy.dry_run
            else f", written to {rejects.write(workspace, source, self.rejects_folder)}"
        )
        self.say(f"Bad rows skipped: {bad:,}{where}")
