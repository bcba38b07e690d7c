"""Writes models and samples to the files that the compiler reads. PyTorch is imported only if a model needs it."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def save_model(model: object, example_inputs: object, path: Path) -> None:
    import torch

    if isinstance(model, torch.nn.Module):
        if example_inputs is None:
            raise TypeError("a module needs example_inputs")
        arguments = example_inputs if isinstance(example_inputs, tuple) else (example_inputs,)
        model = torch.export.export(model, arguments)
    if not isinstance(model, torch.export.ExportedProgram):
        raise TypeError(f"the model is a {type(model).__name__}, not a module, an ExportedProgram or a path")
    torch.export.save(model, path)


def _arrays_in(sample: Any) -> list[NDArray[Any]]:
    """In the order in which PyTorch flattens arguments. Python scalars are left out, since the export fixed them."""
    if isinstance(sample, Mapping):
        sample = list(sample.values())
    if isinstance(sample, tuple | list):
        return [array for item in sample for array in _arrays_in(item)]
    if isinstance(sample, np.ndarray):
        return [sample]
    if not hasattr(sample, "detach"):
        return []
    # NumPy has no bfloat16, and the compiler narrows wider floats.
    return [(sample.float() if str(sample.dtype) == "torch.bfloat16" else sample).numpy(force=True)]


def _shapes(arrays: list[NDArray[Any]]) -> list[list[int]]:
    return [list(array.shape) for array in arrays]


def save_samples(samples: Iterable[object], path: Path) -> None:
    rows: list[list[NDArray[Any]]] = []
    for index, sample in enumerate(samples):
        # A generator may fill the same buffer again.
        rows.append([array.copy() for array in _arrays_in(sample)])
        if not rows[-1]:
            raise ValueError(f"calibration sample {index} holds no tensor")
        if _shapes(rows[-1]) != _shapes(rows[0]):
            raise ValueError(f"calibration sample {index} has shapes {_shapes(rows[-1])}, not {_shapes(rows[0])}")
    if not rows:
        raise ValueError("there are no calibration samples")
    np.savez(path, *(np.stack(column) for column in zip(*rows, strict=True)))
