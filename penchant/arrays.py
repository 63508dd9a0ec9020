"""Names for the array types that cross module boundaries."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Keys: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]
Offsets: TypeAlias = NDArray[np.int64]
Times: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

NO_KEYS: Keys = np.empty(0, np.int32)
NO_FLOATS: Floats = np.empty(0, np.float32)
