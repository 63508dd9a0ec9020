"""Choosing the version that serves, and loading its model."""

import logging
from contextlib import suppress
from dataclasses import dataclass

from penchant.errors import Unavailable
from penchant.model.model import Model
from penchant.snapshots.archive import Archive
from penchant.snapshots.format import Damaged, NewerFormat
from penchant.store import versions
from penchant.store.database import Store
from penchant.store.status import read_status
from penchant.store.versions import Version

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Serving:
    version: Version
    model: Model


def load_serving(store: Store, archive: Archive) -> Serving | None:
    """Load the active version or, if that is refused, the newest sound one. None means that there is none.

    The pointer stays where it is, and damage brings on a training. Unavailable means: try again later.
    """
    status = read_status(store)
    active = status.active
    if active is None:
        archive.trim_cache(None)
        return None
    others = [one for one in status.versions if one is not active and not (one.objection or one.damage)]
    # A version after the active one is what somebody rolled back from, so it comes last.
    for version in [active, *sorted(others, key=lambda one: one.number > active.number)]:
        try:
            snapshot = archive.load(version.path, version.checksum)
        except NewerFormat as error:
            log.error("Version %d is refused. %s", version.number, error)
        except Damaged as error:
            log.error(
                "Version %d is refused: its snapshot in %s is damaged (%s).",
                version.number,
                archive.location,
                error,
            )
            if not version.damage:
                with suppress(Unavailable):
                    versions.report_damage(store, version, str(error))
        else:
            archive.trim_cache(version.path)
            return Serving(version, Model.unpack(snapshot.arrays, snapshot.facts["model"]))
    return None
