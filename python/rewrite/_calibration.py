"""Regroups batches of any size into samples of the exported shapes, and writes them for `--calibration`."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewrite._labels import without_labels
from rewrite._process import CompileError
from rewrite._signature import Input

Arrays = Sequence[NDArray[Any]]


class _WrongShapeError(ValueError, CompileError):
    """A `CompileError` too, since callers have caught it as one when the compiler found it."""


def _shapes(arrays: Arrays) -> list[list[int]]:
    return [list(array.shape) for array in arrays]


def _stacked(samples: Sequence[Arrays]) -> Arrays:
    for index, sample in enumerate(samples):
        if _shapes(sample) != _shapes(samples[0]):
            raise ValueError(f"calibration sample {index} has shapes {_shapes(sample)}, not {_shapes(samples[0])}")
    return [np.stack(column) for column in zip(*samples, strict=True)]


def _as_batch(array: NDArray[Any], index: int, wanted: Input) -> NDArray[Any]:
    for batch in (array, array[None]):
        if batch.ndim == len(wanted.shape) and batch.shape[1:] == wanted.shape[1:]:
            return batch
    raise _WrongShapeError(
        f"calibration sample {index} has the shape {list(array.shape)} for the input `{wanted}`; "
        "only the first axis may differ"
    )


def _regrouped(batches: Sequence[Arrays], inputs: Sequence[Input]) -> Arrays:
    columns = list(zip(*batches, strict=True))
    # An input that always has its exported shape, such as a mask for the whole batch, is not cut up.
    batched = {
        i: [_as_batch(array, index, wanted) for index, array in enumerate(column)]
        for i, (wanted, column) in enumerate(zip(inputs, columns, strict=True))
        if any(array.shape != wanted.shape for array in column)
    }
    if not batched:
        return _stacked(batches)
    size, *other_sizes = {inputs[i].shape[0] for i in batched}
    if other_sizes or size == 0:
        listed = ", ".join(str(inputs[i]) for i in batched)
        raise ValueError(f"calibration samples can't be regrouped, since ({listed}) have no batch size in common")
    lengths = []
    for index, arrays in enumerate(zip(*batched.values(), strict=True)):
        if any(len(array) != len(arrays[0]) for array in arrays):
            raise ValueError(f"calibration sample {index} holds batches of different sizes: {_shapes(arrays)}")
        lengths.append(len(arrays[0]))
    count = math.ceil(sum(lengths) / size)
    if count == 0:
        raise ValueError("there are no calibration samples")
    batch_of_each_sample = np.repeat(range(len(batches)), lengths)[::size]
    # `resize` fills the last sample with the first examples again: zeros would skew the ranges.
    return [
        np.resize(np.concatenate(batched[i]), (count, *wanted.shape))
        if i in batched
        else np.stack(columns[i])[batch_of_each_sample]
        for i, wanted in enumerate(inputs)
    ]


def save_samples(calibration: Iterable[object], inputs: Sequence[Input], path: Path) -> None:
    # A generator may fill the same buffer again.
    batches = [[array.copy() for array in without_labels(batch, i, inputs)] for i, batch in enumerate(calibration)]
    if not batches:
        raise ValueError("there are no calibration samples")
    # If inputs are missing, the compiler's diagnostic lists them.
    is_complete = all(len(batch) == len(inputs) for batch in batches)
    np.savez(path, *(_regrouped(batches, inputs) if is_complete else _stacked(batches)))
