#!/usr/bin/env python3
"""Runs the examples of the ONNX ops in ONNX Runtime, and records the results for the tests to compare with.

Run it after changing an example in patterns/rules/onnx. It needs onnx, onnxruntime and a built `rewrite`. What ONNX
Runtime doesn't have yet is run by ONNX's reference evaluator, and marked so.
"""

import argparse
import contextlib
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from printed_examples import GraphRunner, examples_in

ROOT = Path(__file__).resolve().parents[1]
RULES = ROOT / "patterns" / "rules" / "onnx"
# The newest that ONNX Runtime takes.
RUNTIME_OPSET = 28
RUNTIME_IR_VERSION = 11
DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

Array = NDArray[Any]
# The name, the type and the default of each, as text.
Parameters = list[tuple[str, str, str]]


def signatures(program: Path, rules: list[Path]) -> dict[str, Parameters]:
    command: list[str | Path] = [program, "targets", "--ops", *(f"--rules={file}" for file in rules)]
    listed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {
        name: re.findall(r"(\w+): ([\w?\[\]]+)(?: = (\w+))?", parameters)
        for name, parameters in re.findall(r"^(onnx\.[\w.]+)\((.*)\)", listed, flags=re.MULTILINE)
    }


def as_attribute(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return helper.np_dtype_to_tensor_dtype(value)
    return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value


def as_inputs(value: Any) -> list[Array | None]:
    if value is None or isinstance(value, np.ndarray):
        return [value]
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return list(value)
    array = np.array(value)
    return [array.astype(np.float32) if array.dtype == np.float64 else array]


def model_of(name: str, parameters: Parameters, arguments: dict[str, Any], outputs: int, opset: int) -> Any:
    """A model of one node, and its inputs. The schema tells which parameters are inputs, or without one their types."""
    domain, _, kind = name.removeprefix("onnx.").rpartition(".")
    given = {key: value for key, value in arguments.items() if key != "outputs" and value is not None}
    if domain:
        count = sum(type_name.startswith("tensor") for _, type_name, _ in parameters)
    else:
        given.pop("opset", None)
        count = len(onnx.defs.get_schema(kind, opset).inputs)
    arrays = [array for key, _, _ in parameters[:count] for array in as_inputs(given.pop(key, None))]
    while arrays and arrays[-1] is None:
        arrays.pop()
    inputs = {f"x{i}": array for i, array in enumerate(arrays) if array is not None}
    node = helper.make_node(
        kind,
        ["" if array is None else f"x{i}" for i, array in enumerate(arrays)],
        [f"y{i}" for i in range(outputs)],
        domain=domain,
        **{key: as_attribute(value) for key, value in given.items()},
    )
    ports = [helper.make_tensor_value_info(key, as_attribute(x.dtype), x.shape) for key, x in inputs.items()]
    graph = helper.make_graph([node], kind, ports, [helper.make_empty_tensor_value_info(y) for y in node.output])
    opsets = [helper.make_opsetid("", opset)] + ([helper.make_opsetid(domain, 1)] if domain else [])
    return helper.make_model(graph, opset_imports=opsets, ir_version=RUNTIME_IR_VERSION), inputs


def is_newer_than_runtime(name: str, arguments: dict[str, Any], counts_opsets: bool) -> bool:
    """Whether the op came after that opset, or has since changed in a way that this call may show."""
    kind = name.removeprefix("onnx.")
    if "." in kind or "opset" in arguments:
        return False
    if not onnx.defs.has(kind, RUNTIME_OPSET):
        return True
    old, new = onnx.defs.get_schema(kind, RUNTIME_OPSET), onnx.defs.get_schema(kind)
    added = set(new.attributes) - set(old.attributes)
    return bool(added) and (counts_opsets or bool(added & set(arguments)))


class OnnxRunner(GraphRunner[Array]):
    def __init__(self, text: str, ops: dict[str, Parameters]) -> None:
        super().__init__(text, {name: np.dtype(dtype) for name, dtype in DTYPES.items()})
        self.ops = ops
        self.used_reference = False

    def tensor(self, dtype: Any, shape: list[int], elements: list[Any]) -> Array:
        return np.resize(np.array(elements, dtype), shape)

    def call(self, name: str, arguments: list[tuple[str, Any]], outputs: int) -> list[Array]:
        by_name = {key or self.ops[name][i][0]: value for i, (key, value) in enumerate(arguments)}
        return self.call_by_names(name, by_name, outputs)

    def call_by_names(self, name: str, arguments: dict[str, Any], outputs: int) -> list[Array]:
        parameters = self.ops[name]
        newest = onnx.defs.onnx_opset_version()
        own_opset = next((int(default) for key, _, default in parameters if key == "opset" and default), None)
        opset = arguments.get("opset", own_opset or newest)
        if not is_newer_than_runtime(name, arguments, own_opset == newest):
            model, inputs = model_of(name, parameters, arguments, outputs, min(opset, RUNTIME_OPSET))
            with contextlib.suppress(runtime_errors.NotImplemented):
                return list(onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs))
        self.used_reference = True
        model, inputs = model_of(name, parameters, arguments, outputs, opset)
        return [np.asarray(result) for result in ReferenceEvaluator(model).run(None, inputs)]


def constant_text(array: Array) -> str:
    elements = ", ".join(str(element).lower() for element in array.flat)
    return f"{DTYPE_NAMES[array.dtype.name]}[{','.join(map(str, array.shape))}]{{{elements}}}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "rewrite", help="the built `rewrite`")
    parser.add_argument("rules", type=Path, nargs="?", help="record this FILE.rules into FILE.recorded instead")
    options = parser.parse_args()
    files = [options.rules] if options.rules else sorted(RULES.glob("*.rules"))
    recording = options.rules.with_suffix(".recorded") if options.rules else RULES / "onnx.recorded"
    ops = signatures(options.program, files)
    onnxruntime.set_default_logger_severity(4)

    versions = f"ONNX Runtime {onnxruntime.__version__} and ONNX {onnx.__version__}"
    entries = [f"// Written by scripts/record_onnx.py with {versions}. Don't edit it by hand.", "version 1"]
    failures = []
    for example in examples_in(files, options.program):
        if " = onnx." not in example:
            continue
        runner = OnnxRunner(example, ops)
        try:
            results = ",\n  ".join(constant_text(result) for result in runner.run())
        except Exception as failure:  # ONNX Runtime's errors have no common base
            failures.append(f"ONNX Runtime can't run this example: {failure}\n{example}")
            continue
        mark = "// From ONNX's reference evaluator.\n" if runner.used_reference else ""
        entries.append(f"{mark}given {example}\ngives () -> {results}")
    if failures:
        raise SystemExit("\n\n".join(failures))
    recording.write_text("\n\n".join(entries) + "\n")


if __name__ == "__main__":
    main()
