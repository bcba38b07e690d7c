#!/usr/bin/env python3
"""Runs the examples of the TFLite ops in TFLite Micro, and records the results for the tests to compare with.

Run it after changing an example in patterns/rules/tflite. It needs tflite-micro, ai-edge-litert and a built `rewrite`.
Each use of an op becomes a file of one operator. Where TFLite Micro has no kernel, as for uint8, LiteRT's reference
kernel stands in.
"""

import argparse
import ast
import re
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from printed_examples import examples_in
from tflite_files import Array, Grid, ModelFile, element_of, options, run_in_micro

ROOT = Path(__file__).resolve().parents[1]
RULES = ROOT / "patterns" / "rules" / "tflite"
DTYPES = {"bool": "bool", "u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "f32": "float32"}
LITERALS = {"none": None, "true": True, "false": False, **DTYPES}
CONSTANT = r"(\w+)\[([\d,]*)\](?: = )?\{([^}]*)\}"
ENUMS = {
    "padding": ["same", "valid"],
    "activation": ["none", "relu", "relu_n1_to_1", "relu6", "tanh"],
    "mode": ["reflect", "symmetric"],
}
# TFLite's names for the tables of options, by the ops that take them.
TABLES = {
    "Conv2D": "conv_2d",
    "DepthwiseConv2D": "depthwise_conv_2d",
    "Pool2D": "max_pool_2d average_pool_2d l2_pool_2d",
    "Reducer": "mean sum reduce_max reduce_min reduce_any reduce_all reduce_prod",
    "BatchMatMul": "batch_matmul",
    "L2Norm": "l2_normalization",
    "SVDF": "svdf",
    "UnidirectionalSequenceLSTM": "unidirectional_sequence_lstm",
}
# And for their fields, where that is not ours in camel case.
FIELDS = {
    "activation": "fusedActivationFunction",
    "dilation_h": "dilationHFactor",
    "dilation_w": "dilationWFactor",
    "window_h": "filterHeight",
    "window_w": "filterWidth",
    "transpose_a": "adjX",
    "transpose_b": "adjY",
    "filter_rank": "rank",
    "half_pixel": "halfPixelCenters",
    "backwards": "reverse",
    "block": "blockSize",
    "shrink_mask": "shrinkAxisMask",
    "end_is_length": "offset",
}


def rewrite(program: Path, *arguments: str | Path) -> str:
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def array_from(dtype: str, sizes: str, elements: str) -> Array:
    shape = [int(size) for size in sizes.split(",") if size]
    return np.resize(np.array(value_of(ast.parse(f"[{elements}]", mode="eval").body), DTYPES[dtype]), shape)


def value_of(term: ast.expr) -> Any:
    """A tensor is given as its name."""
    if isinstance(term, ast.List):
        return [value_of(item) for item in term.elts]
    return LITERALS.get(term.id, term.id) if isinstance(term, ast.Name) else ast.literal_eval(term)


def parse_call(text: str) -> ast.Call:
    call = ast.parse(re.sub(r"(\w+): ", r"\1=", text), mode="eval").body
    assert isinstance(call, ast.Call)
    return call


def camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda found: found[1].upper(), name)


def options_for(op: str, arguments: dict[str, Any], operands: list[Array], results: list[Array]) -> Any:
    """Ours, and those that repeat what the types say."""
    table = next((table for table, ops in TABLES.items() if op in ops.split()), camel_case("_" + op))
    try:
        made = options(table)
    except AttributeError:
        return None
    fields = {FIELDS.get(name, camel_case(name)): (name, value) for name, value in arguments.items()}
    implied = {
        "numSplits": len(results),
        "num": len(results),
        "valuesCount": len(operands),
        "outputType": element_of(results[0].dtype),
        "outType": element_of(results[0].dtype),
        "depthMultiplier": results[0].shape[-1] // operands[0].shape[-1] if table == "DepthwiseConv2D" else 0,
    }
    for field in vars(made):
        if field in fields:
            name, value = fields[field]
            setattr(made, field, ENUMS[name].index(value) if name in ENUMS else value)
        elif field in implied:
            setattr(made, field, implied[field])
    return made


def run_in_litert(model: bytes, inputs: list[Array]) -> list[Array]:
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for port, contents in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], contents)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


class Example:
    """A graph as `rewrite test --print-examples` prints it. Each of its ops reads only inputs and constants."""

    def __init__(self, text: str, program: Path, signatures: dict[str, str]) -> None:
        self.lines = text.splitlines()
        self.signatures = signatures
        self.inputs = {name: array_from(*rest) for name, *rest in re.findall(rf"(\w+): {CONSTANT}", self.lines[0])}
        self.values = self.inputs | {
            name: array_from(*rest) for name, *rest in re.findall(rf"(\w+) = {CONSTANT}", text)
        }
        self.outputs = self.lines[-1].removeprefix("-> ").split(", ")
        self.stand_ins: list[str] = []
        # A .tflite file states the types of all results, so those are ours.
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "example.rir").write_text(text)
            rewrite(program, "run", f"{folder}/example.rir", "-o", f"{folder}/ours.npz")
            with np.load(f"{folder}/ours.npz") as ours:
                self.blanks = {name: np.zeros_like(ours[key]) for name, key in zip(self.outputs, ours, strict=True)}

    def run(self) -> list[Array]:
        results: dict[str, Array] = {}
        for names, op, call in re.findall(r"^  (.*) = tfl\.(\w+)(\(.*)", "\n".join(self.lines), re.MULTILINE):
            blanks = [self.blanks[name] for name in names.split(", ")]
            results.update(zip(names.split(", "), self.call(op, parse_call("op" + call), blanks), strict=True))
        return [results[name] for name in self.outputs]

    def call(self, op: str, call: ast.Call, blanks: list[Array]) -> list[Array]:
        parameters = re.findall(r"(\w+): ([\w?\[\]]+)(?: = ([^,)]+))?", self.signatures[op])
        arguments = {name: value_of(ast.parse(text, mode="eval").body) for name, _, text in parameters if text}
        arguments |= {name: value_of(term) for (name, _, _), term in zip(parameters, call.args, strict=False)}
        arguments |= {str(named.arg): value_of(named.value) for named in call.keywords}
        given: list[tuple[str, str | None, Grid]] = []
        for name, kind, _ in parameters:
            grid = arguments.get(f"{name}_grid")
            if kind == "tensor[]":
                given += [(name, each, grid and grid[i]) for i, each in enumerate(arguments[name])]
            elif kind.startswith("tensor"):
                given.append((name, arguments[name], grid))
        while given[-1][1] is None and op not in ("fully_connected", "unidirectional_sequence_lstm"):
            given.pop()
        return self.run_alone(op, arguments, given, blanks)

    def run_alone(
        self, op: str, arguments: dict[str, Any], given: list[tuple[str, str | None, Grid]], blanks: list[Array]
    ) -> list[Array]:
        file = ModelFile()
        graph = file.subgraph()
        # Kernels want a grid on all codes, even where it changes nothing.
        grids = [arguments.get("result_grid"), arguments.get("hidden_state_grid"), *(grid for _, _, grid in given)]
        common = [1 / 128, 0] if op == "l2_normalization" else next((grid for grid in grids if grid), [1.0, 0])
        operands, inputs, state = [], [], []
        for parameter, name, own in given:
            if name is None:
                operands.append(-1)
                continue
            contents = self.values[name]
            grid = own or (common if contents.dtype in (np.uint8, np.int8, np.int16) and op != "cast" else None)
            if parameter == "bias" and arguments.get("weight_grid"):
                scales, *rest = arguments["weight_grid"]
                grid = [np.multiply(scales, arguments["x_grid"][0]), np.zeros_like(rest[0])]
            elif parameter == "bias" and arguments.get("state_grid"):
                grid = [arguments["state_grid"][0] * arguments["time_weight_grid"][0], 0]
            if name not in self.inputs:
                operands.append(graph.constant(contents, grid))
                continue
            operands.append(graph.input(contents.dtype, contents.shape, grid, variable=parameter.endswith("state")))
            inputs.append(contents)
            state += operands[-1:] if parameter.endswith("state") else []
        own_blanks = blanks[: len(blanks) - len(state)]
        is_coded = blanks[0].dtype in (np.uint8, np.int8, np.int16) or op == "quantize"
        results = [graph.tensor(blank.dtype, blank.shape, common if is_coded else None) for blank in own_blanks]
        values = [self.values[name] for _, name, _ in given if name]
        graph.add(op.upper(), operands, results, options_for(op, arguments, values, own_blanks))
        graph.give(*results, *state)
        if found := run_in_micro(file.contents(), [inputs]):
            return found[0]
        self.stand_ins.append(f"tfl.{op} on {values[0].dtype}")
        return run_in_litert(file.contents(), inputs)


def constant_text(array: Array) -> str:
    dtype = next(name for name, spelled in DTYPES.items() if array.dtype == spelled)
    elements = ", ".join(str(element).lower() for element in array.flatten())
    return f"{dtype}[{','.join(map(str, array.shape))}]{{{elements}}}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "rewrite", help="the built `rewrite`")
    parser.add_argument("rules", type=Path, nargs="?", help="record this FILE.rules into FILE.recorded instead")
    chosen = parser.parse_args()
    files = [chosen.rules] if chosen.rules else sorted(RULES.glob("*.rules"))
    listed = rewrite(chosen.program, "targets", "--ops", *(["--rules", chosen.rules] if chosen.rules else []))
    signatures = dict(re.findall(r"^tfl\.(\w+)(\(.*)", listed, re.MULTILINE))

    entries = [
        f"// Written by scripts/record_tflite.py with TFLite Micro {version('tflite-micro')}. Don't edit it by hand.",
        "version 1",
    ]
    for text in examples_in(files, chosen.program):
        if set(re.findall(r"= ([\w.]+)\(", text)) - {f"tfl.{op}" for op in signatures}:
            continue
        example = Example(text, chosen.program, signatures)
        results = ",\n  ".join(constant_text(result) for result in example.run())
        note = f"// From LiteRT: {', '.join(dict.fromkeys(example.stand_ins))}.\n" if example.stand_ins else ""
        entries.append(f"{note}given {text}\ngives () -> {results}")
    recording = chosen.rules.with_suffix(".recorded") if chosen.rules else RULES / "tflite.recorded"
    recording.write_text("\n\n".join(entries) + "\n")


if __name__ == "__main__":
    main()
