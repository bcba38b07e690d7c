"""Compiles a model by a call of the program."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from rewrite import _calibration, _inputs, _options, _process, _signature
from rewrite._options import FilePath
from rewrite._program import Program

if TYPE_CHECKING:
    import torch

    Model: TypeAlias = torch.export.ExportedProgram | torch.nn.Module | FilePath
    Examples: TypeAlias = tuple[Any, ...] | torch.Tensor | None
    Samples: TypeAlias = Iterable[Any] | FilePath


def _read_report(folder: Path) -> dict[str, Any]:
    report = json.loads((folder / "report.json").read_bytes())
    for method in (report, *report["further_methods"]):
        for key in ("model", "output"):
            method[key] = method[key].removeprefix(f"{folder}{os.sep}")
    return report


def _read_page(folder: Path) -> str:
    as_markup = re.sub("[<>&\"']", lambda found: f"&#{ord(found[0])};", f"{folder}{os.sep}")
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


def _kept_graphs(program: bytes, report: dict[str, Any], artifacts: Path) -> dict[str, bytes]:
    graphs = _graphs_missing_from(program, report["delegates"], artifacts)
    for method in report["further_methods"]:
        own = _graphs_missing_from(program, method["delegates"], artifacts / method["method"])
        graphs |= {f"{method['method']}/{file}": content for file, content in own.items()}
    return graphs


def _as_files(
    model: Model, examples: Examples, samples: Samples | None, stem: Path, own_ops: Sequence[str], sizes: Sequence[str]
) -> tuple[Path, Path | None]:
    """The paths of a model and of its calibration data. What is no file yet is saved, under names that start so."""
    source = Path(model) if isinstance(model, str | os.PathLike) else stem.with_suffix(".pt2")
    if not isinstance(model, str | os.PathLike):
        _inputs.save_model(model, examples, source)
    if samples is None or isinstance(samples, str | os.PathLike):
        return source, None if samples is None else Path(samples)
    data = stem.with_name("calibration.npz" if stem.name == "model" else f"{stem.name}.npz")
    # An ONNX model has no examples to take its sizes from.
    options = [*own_ops, *sizes] if source.suffix == ".onnx" else own_ops
    _calibration.save_samples(samples, _signature.inputs_of(source, options, stem.parent), data)
    return source, data


def _method_arguments(
    models: Mapping[str, Model], examples: Any, samples: Any, folder: Path, own_ops: Sequence[str], sizes: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The operands and the options that name each method's files."""
    for name, given in (("example_inputs", examples), ("calibration", samples)):
        if given is not None and not (isinstance(given, Mapping) and given.keys() <= models.keys()):
            raise ValueError(f"with several models, {name} is a dictionary with keys among {list(models)}")
    operands, options = [], []
    for index, (method, model) in enumerate(models.items()):
        own = [(given or {}).get(method) for given in (examples, samples)]
        source, data = _as_files(model, own[0], own[1], folder / f"method_{index}", own_ops, sizes)
        operands.append(f"{method}={source}")
        options += [f"--calibration={method}={data}"] if data else []
    return operands, options


def compile(
    model: Model | Mapping[str, Model],
    example_inputs: Examples | Mapping[str, Examples] = None,
    *,
    target: FilePath,
    quantize: Literal["int8", "a16w8"] | None = None,
    calibration: Samples | Mapping[str, Samples] | None = None,
    options: Sequence[FilePath] = (),
) -> Program:
    """Compiles a model to an ExecuTorch program.

    Args:
        model: An export, a module in evaluation mode, or a `.pt2`, `.tflite`, `.onnx`, `.rir` or `.rwb` file.
            A dictionary of these gives a method for each key; `example_inputs` and `calibration` use those keys.
        example_inputs: For a module, the positional arguments to export it with. For keywords, export it yourself.
        target: A target's name such as "ethos-u55-128", a TOSA string, or a descriptor file.
        quantize: How to quantize. A model that PyTorch has quantized needs none.
        calibration: A DataLoader or other batches, of any size and with or without labels; or an `.npz` file's path.
        options: More arguments for `rewrite compile`, as in ["-O2", "--sram", "256K"].

    A batch is a tensor or an array, or any nest of them. The model's inputs in it are the tensors under their names, if
    it has such dictionary keys; or else all of its tensors, if there are as many as inputs; or else its first items, as
    in `(images, labels)`; or else the only choice of tensors whose kinds and shapes suit. Where that is ambiguous, pass
    a generator that picks the inputs.

    Batches are split or joined along their first axis to the batch size of the export. An input that always has its
    exported shape, such as a shared mask, is not split. If your batch axis is not the first, yield the exported shapes.
    The compiler's warnings are raised as `CompileWarning`, through the `warnings` module.

    Raises:
        CompileError: The compiler refuses the model, or a tool is missing.
        ValueError: An option or a sample is wrong.
    """
    arguments = _options.as_arguments(options)
    own_ops = _options.for_own_ops(target, arguments)
    sizes = _options.first_sizes(arguments)
    with tempfile.TemporaryDirectory(prefix="rewrite-") as name:
        folder = Path(name)
        if isinstance(model, Mapping):
            operands, data_options = _method_arguments(model, example_inputs, calibration, folder, own_ops, sizes)
        else:
            source, data = _as_files(model, example_inputs, calibration, folder / "model", own_ops, sizes)
            operands, data_options = [str(source)], [f"--calibration={data}"] if data else []

        users_artifacts = _options.values_of("--artifacts", arguments)
        artifacts = Path(users_artifacts[0]) if users_artifacts else folder / "artifacts"
        named = [("target", target), ("quantize", quantize)]
        named += [("output", folder / "model.pte"), ("artifacts", None if users_artifacts else artifacts)]
        named += [("report", folder / "report.json"), ("report", folder / "report.html")]
        ours = [f"--{option}={os.fspath(value)}" for option, value in named if value is not None]
        said = _process.run(["compile", *ours, *data_options, *arguments, "--", *operands], folder)
        _process.warn_caller(said.warnings)

        program, report = (folder / "model.pte").read_bytes(), _read_report(folder)
        graphs = _kept_graphs(program, report, artifacts)
        return Program(program, report, said.printed, _read_page(folder), graphs, own_ops)
