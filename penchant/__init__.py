"""Rating predictions and top-K lists, with nothing to tune. Start with `Recommender.fit`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from penchant.errors import PenchantError

if TYPE_CHECKING:
    from penchant.recommender.recommender import Recommender
    from penchant.recommender.results import (
        Explanation,
        ItemList,
        ItemLists,
        Prediction,
        Predictions,
        Reason,
        Recommendation,
    )

__all__ = [
    "Explanation",
    "ItemList",
    "ItemLists",
    "PenchantError",
    "Prediction",
    "Predictions",
    "Reason",
    "Recommendation",
    "Recommender",
]

if not TYPE_CHECKING:
    # The command imports this package too, and most of its uses need no numba.
    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "recommender" if name == "Recommender" else "results"
        return getattr(import_module(f"{__name__}.recommender.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
