"""Evaluates a model or a program on this machine."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rewrite import _bfloat16, _inputs, _options, _process
from rewrite._options import FilePath


def evaluate(path: Path, inputs: object, arguments: Sequence[str], folder: Path) -> tuple[Any, list[str]]:
    """Returns the results and the warnings."""
    given, results = folder / "inputs.npz", folder / "results.npz"
    np.savez(given, *(leaf.array for leaf in _inputs.leaves_of(inputs)))
    said = _process.run(["run", f"--input={given}", f"--output={results}", *arguments, "--", str(path)], folder)
    with np.load(results) as archive:
        arrays = tuple(map(_bfloat16.widened, archive.values()))
    return arrays[0] if len(arrays) == 1 else arrays, said.warnings


def run(path: FilePath, *inputs: Any, options: Sequence[FilePath] = ()) -> Any:
    """Evaluates a saved program or model, and returns a NumPy array, or a tuple if there isn't just one result.

    Args:
        path: A `.pte`, `.pt2`, `.tflite`, `.onnx`, `.rir`, `.rwb` or `.tosa` file.
        inputs: Tensors or arrays, which may lie in tuples, lists and dictionaries.
        options: More arguments for `rewrite run`, as in ["--artifacts", "kept", "--rules", "own.rules"].

    Raises:
        CompileError: The file can't be run, or the inputs don't suit it.
        ValueError: An option is wrong.
    """
    with tempfile.TemporaryDirectory(prefix="rewrite-") as folder:
        results, warnings = evaluate(Path(path), inputs, _options.as_arguments(options), Path(folder))
    _process.warn_caller(warnings)
    return results
