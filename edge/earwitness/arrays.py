"""Types for signal code that runs in NumPy on the device and with gradients in training.

Such a function takes `xp`, the array namespace: `numpy`, or `earwitness_training.backend.xp`.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.intp]
Tensor: TypeAlias = Any  # an array of the namespace at hand
Namespace: TypeAlias = Any
