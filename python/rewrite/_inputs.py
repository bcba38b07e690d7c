"""Turns models and tensors into what the compiler reads. PyTorch is imported only if a model needs it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Leaf(NamedTuple):
    array: NDArray[Any]
    key: object
    """The dictionary key that it lies directly under, or None."""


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


def leaves_of(nest: Any, key: object = None) -> list[Leaf]:
    """In the order in which PyTorch flattens arguments. Python scalars are left out, since the export fixed them."""
    if isinstance(nest, Mapping):
        return [leaf for name, item in nest.items() for leaf in leaves_of(item, name)]
    if isinstance(nest, tuple | list):
        return [leaf for item in nest for leaf in leaves_of(item)]
    if isinstance(nest, np.ndarray):
        return [Leaf(nest, key)]
    if not hasattr(nest, "detach"):
        return []
    # NumPy has no bfloat16, and the compiler narrows wider floats.
    return [Leaf((nest.float() if str(nest.dtype) == "torch.bfloat16" else nest).numpy(force=True), key)]
