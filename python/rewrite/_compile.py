"""Compiles a model by a call of the program."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rewrite import _calibration, _inputs, _options, _process, _signature
from rewrite._options import FilePath
from rewrite._program import Program

if TYPE_CHECKING:
    import torch


def _read_report(folder: Path) -> dict[str, Any]:
    report = json.loads((folder / "report.json").read_bytes())
    for key in ("model", "output"):
        report[key] = report[key].removeprefix(f"{folder}/")
    return report


def _read_page(folder: Path) -> str:
    as_markup = re.sub("[<>&\"']", lambda found: f"&#{ord(found[0])};", f"{folder}/")
    return (folder / "report.html").read_text(encoding="utf-8").replace(as_markup, "")


def _graphs_missing_from(program: bytes, delegates: list[dict[str, Any]], artifacts: Path) -> dict[str, bytes]:
    """A payload that `run` can't execute is simulated from the graph that it was made of."""
    if all(delegate["checked"] is not None for delegate in delegates):
        return {}
    files = []
    for stem in (artifacts / f"delegate_{index}" for index in range(len(delegates))):
        payload, tosa = stem.with_suffix(".payload"), stem.with_suffix(".tosa")
        if payload.exists() and payload.read_bytes() in program:
            files += [payload, stem.with_suffix(".rwb")]
        elif tosa.exists() and tosa.read_bytes() not in program:
            files.append(tosa)
    return {file.name: file.read_bytes() for file in files}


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
        calibration: A DataLoader or other batches, of any size and with or without labels; or an `.npz` file's path.
        options: More arguments for `rewrite compile`, as in ["-O2", "--sram", "256K"].

    Raises:
        CompileError: The compiler refuses the model, or a tool is missing.
        ValueError: An option or a sample is wrong.
    """
    arguments = _options.as_arguments(options)
    own_ops = _options.for_own_ops(target, arguments)
    with tempfile.TemporaryDirectory(prefix="rewrite-") as name:
        folder = Path(name)
        if isinstance(model, str | os.PathLike):
            source = Path(model)
        else:
            source = folder / "model.pt2"
            _inputs.save_model(model, example_inputs, source)
        if calibration is not None and not isinstance(calibration, str | os.PathLike):
            inputs = _signature.inputs_of(source, own_ops, folder)
            _calibration.save_samples(calibration, inputs, folder / "calibration.npz")
            calibration = folder / "calibration.npz"

        users_artifacts = _options.values_of("--artifacts", arguments)
        artifacts = Path(users_artifacts[0]) if users_artifacts else folder / "artifacts"
        named = [("target", target), ("quantize", quantize), ("calibration", calibration)]
        named += [("output", folder / "model.pte"), ("artifacts", None if users_artifacts else artifacts)]
        named += [("report", folder / "report.json"), ("report", folder / "report.html")]
        ours = [f"--{option}={os.fspath(value)}" for option, value in named if value is not None]
        said = _process.run(["compile", *ours, *arguments, "--", str(source)], folder)
        _process.warn_caller(said.warnings)

        data, report = (folder / "model.pte").read_bytes(), _read_report(folder)
        graphs = _graphs_missing_from(data, report["delegates"], artifacts)
        return Program(data, report, said.printed, _read_page(folder), graphs, own_ops)
