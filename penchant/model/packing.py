"""A model as the named arrays and numbers of a snapshot."""

from operator import attrgetter
from typing import Any, get_type_hints

import numpy as np

# Each name in snapshot format 1, and the attribute of a model that it holds. The left column is released.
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
    "links.disliked": "graph.dislike_strength",
    "links.pickiness": "graph.like_exponent",
    "boxes.middles": "bounds.centres",
    "boxes.reaches": "bounds.radii",
    "boxes.trained": "bounds.trained",
    "shelves.rated.offsets": "histories.rated.offsets",
    "shelves.rated.items": "histories.rated.columns",
    "shelves.values": "histories.rated.values",
    "shelves.seen.offsets": "histories.seen.offsets",
    "shelves.seen.items": "histories.seen.columns",
    "shelves.dismissed.offsets": "histories.dismissed.offsets",
    "shelves.dismissed.items": "histories.dismissed.columns",
}
_STORED_NAMES = {path: name for name, path in _FORMAT_1.items()}


def pack(model: object) -> dict[str, Any]:
    return {name: attrgetter(path)(model) for name, path in _FORMAT_1.items()}


def unpack(part: Any, stored: dict[str, Any], path: str = "") -> dict[str, Any]:
    """Return the stored fields of the model's class, or of the named tuple at `path` in it."""
    fields: dict[str, Any] = {}
    for field, hint in get_type_hints(part).items():
        if hasattr(hint, "_fields"):
            fields[field] = hint(**unpack(hint, stored, f"{path}{field}."))
        elif name := _STORED_NAMES.get(path + field):
            # numba dispatches slowly on subclasses such as memory maps, and compiles again for an int.
            fields[field] = float(stored[name]) if hint is float else np.asarray(stored[name])
    return fields
