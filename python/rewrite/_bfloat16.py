"""NumPy has no bfloat16, so the compiler's files hold its bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """Turns those bits into float32, exactly. The compiler has no uint16, so no other array looks like them."""
    if array.dtype != np.uint16:
        return array
    bits = array.astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)
