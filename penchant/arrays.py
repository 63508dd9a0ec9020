"""The array types that cross module boundaries, and arrays that grow."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=np.ndarray)
Keys: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]
Offsets: TypeAlias = NDArray[np.int64]
Times: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

NO_KEYS: Keys = np.empty(0, np.int32)
NO_FLOATS: Floats = np.empty(0, np.float32)
NO_TIMES: Times = np.empty(0, np.int64)


def extended(values: Array, size: int, fill: float | None) -> Array:
    """Lengthen an array. Spare room is kept behind it, so that most calls copy nothing."""
    if size == len(values):
        return values
    room: Any = values if values.base is None else values.base
    if size > len(room):
        room = np.full((size + size // 8, *values.shape[1:]), fill, values.dtype)
        room[: len(values)] = values
    return room[:size]  # type: ignore[no-any-return]
