"""Tensor types, and arrays as the bytes that programs exchange."""

from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16


@dataclass(frozen=True)
class TensorType:
    dtype: np.dtype
    shape: tuple[int, ...]
    dim_order: tuple[int, ...] | None = None
    """The axes from outermost to innermost in memory; None is row-major."""

    def _order(self) -> list[int]:
        return list(self.dim_order or range(len(self.shape)))

    def from_bytes(self, data: bytes) -> np.ndarray:
        order = self._order()
        stored = np.frombuffer(data, self.dtype).reshape([self.shape[axis] for axis in order])
        return stored.transpose(np.argsort(order)).copy()

    def to_bytes(self, array: np.ndarray) -> bytes:
        if (array.dtype, array.shape) != (self.dtype, self.shape):
            raise TypeError(f"wanted {self}, but got {array.dtype}{list(array.shape)}")
        return array.transpose(self._order()).tobytes()

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def as_bits_if_bfloat16(array: np.ndarray, bits: str) -> np.ndarray:
    """NumPy has no bfloat16 of its own, so each tool takes it as some other two-byte dtype."""
    return array.view(bits) if array.dtype == bfloat16 else array
