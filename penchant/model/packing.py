"""A model as the named arrays and numbers of a snapshot."""

from typing import Any, get_type_hints

import numpy as np

from penchant.arrays import NO_TIMES
from penchant.model.item_graph import aversion_threshold, dislike_threshold
from penchant.model.ranker import DEFAULT_RANKER
from penchant.model.trends import NO_TRENDS
from penchant.scale import Scale

# These follow from the rest, or are no part of a snapshot.
_NOT_STORED = (
    "scale",
    "graph.muted",
    "histories.picks.weights",
    *(f"histories.dismissed.{name}" for name in ("values", "weights")),
)
# Each name in snapshot format 1, and today's. The left column is released.
_FORMAT_1 = {
    "ensemble.items.factors": "ensemble.items.factors",
    "ensemble.items.counts": "ensemble.items.counts",
    "ensemble.items.totals": "ensemble.items.totals",
    "ensemble.items.trust": "ensemble.items.precision_weights",
    "ensemble.mix": "ensemble.shares",
    "ensemble.centre": "ensemble.centre",
    "ensemble.spread": "ensemble.spread",
    "ensemble.calibration.noise": "ensemble.calibration.noise",
    "ensemble.calibration.user_doubt": "ensemble.calibration.user_variance",
    "ensemble.calibration.item_doubt": "ensemble.calibration.item_variance",
    "ensemble.calibration.floor": "ensemble.calibration.floor",
    "ensemble.calibration.reach": "ensemble.calibration.z_score",
    "users.factors": "users.factors",
    "users.counts": "users.counts",
    "users.totals": "users.totals",
    "users.trust": "users.precision_weights",
    "prior.base": "prior.intercept",
    "prior.slope": "prior.slope",
    "prior.hints": "prior.implicit_factors",
    "prior.stranger": "prior.default_user",
    "prior.fewest": "prior.min_ratings",
    "prior.precision": "prior.precision",
    "prior.doubts": "prior.item_variances",
    "prior.scatter": "prior.item_covariance",
    "prior.centre": "prior.centre",
    "prior.spread": "prior.spread",
    "prior.noise": "prior.noise",
    "prior.patience": "prior.noise_dof",
    "links.order": "graph.ranked_items",
    "links.places": "graph.ranks",
    "links.base": "graph.popularity",
    "links.offsets": "graph.offsets",
    "links.targets": "graph.targets",
    "links.weights": "graph.weights",
    "links.support": "graph.support",
    "links.liked_from": "graph.like_threshold",
    "links.disliked": "graph.neutral_strength",
    "links.pickiness": "graph.like_exponent",
    "boxes.middles": "bounds.centres",
    "boxes.reaches": "bounds.radii",
    "boxes.trained": "bounds.trained",
    "shelves.dismissed.offsets": "histories.dismissed.offsets",
    "shelves.dismissed.items": "histories.dismissed.columns",
}


def pack(part: Any, path: str = "") -> dict[str, Any]:
    """Return the leaves of a model, or of a named tuple in it, by the paths of their attributes."""
    leaves: dict[str, Any] = {}
    for field in get_type_hints(type(part)):
        value = getattr(part, field)
        if path + field not in _NOT_STORED:
            leaves |= pack(value, f"{path}{field}.") if isinstance(value, tuple) else {path + field: value}
    return leaves


def unpack(part: Any, stored: dict[str, Any], path: str = "") -> dict[str, Any]:
    """Return the stored fields of the model's class, or of the named tuple at `path` in it."""
    fields: dict[str, Any] = {}
    for field, hint in get_type_hints(part).items():
        if hasattr(hint, "_fields"):
            fields[field] = hint(**unpack(hint, stored, f"{path}{field}."))
        elif (name := path + field) not in _NOT_STORED:
            # numba dispatches slowly on subclasses such as memory maps, and compiles again for an int.
            fields[field] = float(stored[name]) if hint is float else np.asarray(stored[name])
    return fields


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Turn format 1 into a model of undated events. It kept a user's ratings and seen events apart."""
    if "shelves.values" not in stored:
        return stored
    rated, seen = stored["shelves.rated.offsets"], stored["shelves.seen.offsets"]
    scale, like_threshold = Scale(*stored["scale"]), stored["links.liked_from"]
    at = np.repeat(rated[1:], np.diff(seen))
    return (
        {name: stored[former] for former, name in _FORMAT_1.items()}
        | pack(NO_TRENDS, "trends.")
        | pack(DEFAULT_RANKER, "ranker.")
        | {
            "graph.dislike_threshold": dislike_threshold(scale, like_threshold),
            "graph.aversion_threshold": aversion_threshold(scale, like_threshold),
            "histories.picks.offsets": rated + seen,
            "histories.picks.columns": np.insert(
                stored["shelves.rated.items"], at, stored["shelves.seen.items"]
            ),
            "histories.picks.values": np.insert(stored["shelves.values"], at, np.nan),
            "histories.time_offsets": np.zeros_like(rated),
            "histories.times": NO_TIMES,
        }
    )
