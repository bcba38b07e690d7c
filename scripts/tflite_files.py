"""Writes small .tflite files with TFLite Micro's own schema, and runs them in TFLite Micro."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

Array = NDArray[Any]
# `[scale, zero]`, or `[scales, zeros, axis]`.
Grid = list[Any] | None


def element_of(dtype: Any) -> int:
    return int(getattr(schema.TensorType, "RESOURCE" if dtype is None else np.dtype(dtype).name.upper()))


def options(table: str, **fields: Any) -> Any:
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        getattr(made, name)
        setattr(made, name, value)
    return made


class Subgraph:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.index = len(model.subgraphs)
        self.stored = schema.SubGraphT()
        self.stored.tensors, self.stored.operators, self.stored.inputs, self.stored.outputs = [], [], [], []
        model.subgraphs.append(self.stored)

    def tensor(self, dtype: Any, shape: Any, grid: Grid = None, name: str = "", variable: bool = False) -> int:
        """Without a dtype it is the handle of a variable."""
        tensor = schema.TensorT()
        tensor.type, tensor.shape, tensor.name, tensor.isVariable = element_of(dtype), list(shape), name, variable
        if grid:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.zeroPoint = (np.ravel(part).tolist() for part in grid[:2])
            tensor.quantization.quantizedDimension = grid[2] if grid[2:] else 0
        self.stored.tensors.append(tensor)
        return len(self.stored.tensors) - 1

    def input(self, dtype: Any, shape: Any, grid: Grid = None, name: str = "", variable: bool = False) -> int:
        self.stored.inputs.append(self.tensor(dtype, shape, grid, name, variable))
        return int(self.stored.inputs[-1])

    def constant(self, contents: Array, grid: Grid = None) -> int:
        index = self.tensor(contents.dtype, contents.shape, grid)
        self.stored.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(contents.tobytes(), np.uint8)
        return index

    def add(self, name: str, inputs: list[int], outputs: list[int], given: Any = None) -> int:
        """A name that is no builtin operator's is a custom one's, whose options are bytes. Gives the first output."""
        kind = schema.OperatorCodeT()
        kind.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        kind.deprecatedBuiltinCode = min(kind.builtinCode, 127)
        operator = schema.OperatorT()
        operator.opcodeIndex, operator.inputs, operator.outputs = len(self.model.operatorCodes), inputs, outputs
        if kind.builtinCode == schema.BuiltinOperator.CUSTOM:
            kind.customCode, operator.customOptions = name, list(given)
        elif given is not None:
            operator.builtinOptions = given
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(given).__name__.removesuffix("T"))
        self.model.operatorCodes.append(kind)
        self.stored.operators.append(operator)
        return outputs[0] if outputs else -1

    def give(self, *outputs: int) -> None:
        self.stored.outputs = list(outputs)


class ModelFile:
    def __init__(self) -> None:
        self.model = schema.ModelT()
        self.model.version, self.model.buffers = 3, [schema.BufferT()]
        self.model.subgraphs, self.model.operatorCodes, self.model.signatureDefs = [], [], []

    def subgraph(self) -> Subgraph:
        return Subgraph(self.model)

    def sign(self, name: str, graph: Subgraph, input_names: list[str]) -> None:
        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex, signature.inputs = name, graph.index, []
        for input_name, index in zip(input_names, graph.stored.inputs, strict=True):
            signature.inputs.append(schema.TensorMapT())
            signature.inputs[-1].name, signature.inputs[-1].tensorIndex = input_name, index
        self.model.signatureDefs.append(signature)

    def contents(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def calls_in_micro(model: bytes, calls: list[list[Array]]) -> list[list[Array]]:
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 22)
    count = schema.Model.GetRootAs(model).Subgraphs(0).OutputsLength()
    results = []
    for inputs in calls:
        for index, contents in enumerate(inputs):
            interpreter.set_input(contents, index)
        interpreter.invoke()
        results.append([interpreter.get_output(index).copy() for index in range(count)])
    return results


def run_in_micro(model: bytes, calls: list[list[Array]]) -> list[list[Array]] | None:
    """The outputs of consecutive calls, or None if it has no kernel for them. Some kernels then abort."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as apart:
        try:
            return apart.submit(calls_in_micro, model, calls).result()
        except (BrokenProcessPool, RuntimeError):
            return None
