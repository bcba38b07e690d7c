"""The one call of the package, and its result."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rewrite import _inputs, _process

if TYPE_CHECKING:
    import torch

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Program:
    """A compiled model."""

    data: bytes = field(repr=False)
    """The contents of the `.pte` file."""
    report: dict[str, Any] = field(repr=False)
    """What `--report FILE.json` writes: memory, cycles, accuracy and placement."""
    summary: str
    """What `rewrite compile` prints."""

    def save(self, path: FilePath) -> None:
        """Writes the file whole, or leaves an earlier one as it was."""
        destination = Path(path).resolve()
        if destination.exists() and not destination.is_file():
            destination.write_bytes(self.data)
            return
        with tempfile.TemporaryDirectory(prefix=".rewrite-", suffix=".tmp", dir=destination.parent) as folder:
            draft = Path(folder, destination.name)
            draft.write_bytes(self.data)
            draft.replace(destination)


def compile(
    model: torch.export.ExportedProgram | torch.nn.Module | FilePath,
    example_inputs: tuple[Any, ...] | torch.Tensor | None = None,
    *,
    target: FilePath,
    quantize: Literal["int8", "a16w8"] | None = None,
    calibration: Iterable[Any] | FilePath | None = None,
    options: Sequence[FilePath] = (),
) -> Program:
    """Compiles a model to an ExecuTorch program.

    Args:
        model: An export, a module in evaluation mode, or the path of a `.pt2`, `.rir` or `.rwb` file.
        example_inputs: For a module, the positional arguments to export it with.
        target: A target's name such as "ethos-u55-128", a TOSA string, or a descriptor file.
        quantize: How to quantize. A model that PyTorch has quantized needs none.
        calibration: Samples, each shaped like `example_inputs`, as tensors or arrays; or the path of an `.npz` file.
        options: More arguments for `rewrite compile`, as in ["-O2", "--sram", "256K"].

    Raises:
        CompileError: The compiler refuses the model, or a tool is missing.
        ValueError: An option or a sample is wrong.
    """
    if isinstance(options, str):
        raise TypeError(f"options is a list of arguments, as in {options.split()}")
    with tempfile.TemporaryDirectory(prefix="rewrite-") as name:
        folder = Path(name)
        if isinstance(model, str | os.PathLike):
            source = Path(model)
        else:
            source = folder / "model.pt2"
            _inputs.save_model(model, example_inputs, source)
        if calibration is not None and not isinstance(calibration, str | os.PathLike):
            _inputs.save_samples(calibration, folder / "calibration.npz")
            calibration = folder / "calibration.npz"

        output, report_file = folder / "model.pte", folder / "report.json"
        named = {"target": target, "quantize": quantize, "calibration": calibration}
        named |= {"output": output, "report": report_file}
        arguments = [f"--{option}={os.fspath(value)}" for option, value in named.items() if value is not None]
        arguments += [os.fspath(option) for option in options]
        summary = _process.run(["compile", *arguments, "--", str(source)], folder)
        report = json.loads(report_file.read_bytes())
        for key in ("model", "output"):
            report[key] = report[key].removeprefix(f"{folder}/")
        return Program(output.read_bytes(), report, summary)
