"""Rewrites a model by a call of the program, and gives it back to PyTorch."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rewrite import _inputs, _options, _process
from rewrite._options import FilePath

if TYPE_CHECKING:
    import torch


def opt(
    model: torch.export.ExportedProgram | torch.nn.Module | FilePath,
    example_inputs: tuple[Any, ...] | torch.Tensor | None = None,
    *,
    options: Sequence[FilePath] = (),
) -> torch.export.ExportedProgram:
    """Applies the rules to a model, and returns the result as an export, for any backend.

    Args:
        model: An export, a module in evaluation mode, or a `.pt2`, `.tflite`, `.onnx`, `.rir` or `.rwb` file.
        example_inputs: For a module, the positional arguments to export it with.
        options: More arguments for `rewrite opt`, as in ["--rules", "my.rules"].

    Raises:
        CompileError: The model or a rule is refused, or an op can't be written for PyTorch.
        ValueError: An option is wrong.
    """
    import torch

    arguments = _options.as_arguments(options)
    with tempfile.TemporaryDirectory(prefix="rewrite-") as name:
        folder = Path(name)
        if isinstance(model, str | os.PathLike):
            source = Path(model)
        else:
            source = folder / "model.pt2"
            _inputs.save_model(model, example_inputs, source)
        output = folder / "rewritten.pt2"
        _process.warn_caller(
            _process.run(["opt", f"--output={output}", *arguments, "--", str(source)], folder).warnings
        )
        return torch.export.load(output)
