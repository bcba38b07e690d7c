#!/usr/bin/env python3
"""Writes the models in tests/fixtures/tflite, each with the inputs and TFLite Micro's results of consecutive calls.

It needs tflite-micro.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from tflite_files import Array, Grid, ModelFile, Subgraph, options, run_in_micro

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "tflite"
CALLS = 4
RELU, TANH, VALID = 1, 4, 1


class Network:
    """Layers with seeded weights, on floats or on codes for the numbers from -4 to 4."""

    def __init__(self, dtype: str) -> None:
        self.file = ModelFile()
        self.graph = self.file.subgraph()
        self.dtype = dtype
        self.random = np.random.default_rng(1)
        self.scales: dict[int, float] = {}

    def grid(self, reach: float, zero: int) -> Grid:
        return {"float32": None, "int8": [reach / 128, zero], "int16": [reach / 32768, 0]}[self.dtype]

    def tensor(self, name: str, shape: list[int], grid: Grid) -> int:
        index = self.graph.tensor(self.dtype, shape, grid, name)
        self.scales[index] = grid[0] if grid else 1.0
        return index

    def parameters(self, x: int, shape: list[int], axis: int | None) -> list[int]:
        """A weight and a bias, with a scale for each output if an axis is given."""
        outputs = shape[axis or 0]
        codes, bias = self.random.integers(-127, 128, shape), self.random.normal(0, 0.3, outputs)
        scale = 1.7 / 127 / np.sqrt(np.prod(shape) / outputs)
        if self.dtype == "float32":
            return [self.graph.constant(part.astype(np.float32)) for part in (codes * scale, bias)]
        scales = scale * self.random.uniform(0.7, 1.3, 1 if axis is None else outputs)
        zeros = np.zeros(len(scales), int)
        sums = np.round(bias / scales / self.scales[x]).astype("int32" if self.dtype == "int8" else "int64")
        return [
            self.graph.constant(codes.astype(np.int8), [scales, zeros, axis or 0]),
            self.graph.constant(sums, [scales * self.scales[x], zeros]),
        ]

    def numbers(self, values: Any) -> int:
        return self.graph.constant(np.array(values, np.int32))


def classifier(dtype: str) -> ModelFile:
    net = Network(dtype)
    graph, image = net.graph, [1, 6, 6, 8]
    x = net.tensor("image", [1, 12, 12, 3], net.grid(4, 3))
    graph.stored.inputs = [x]
    padded = net.tensor("net/frame/Pad", [1, 14, 14, 3], net.grid(4, 3))
    graph.add("PAD", [x, net.numbers([[0, 0], [1, 1], [1, 1], [0, 0]])], [padded])
    stem = net.tensor("net/relu/Relu;net/stem/Conv2D", image, net.grid(2, -128))
    given = options("Conv2D", padding=VALID, strideH=2, strideW=2, fusedActivationFunction=RELU)
    graph.add("CONV_2D", [padded, *net.parameters(x, [8, 3, 3, 3], 0)], [stem], given)
    mixed = net.tensor("net/mix/depthwise", image, net.grid(2.7, -9))
    given = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    graph.add("DEPTHWISE_CONV_2D", [stem, *net.parameters(stem, [1, 3, 3, 8], 3)], [mixed], given)
    joined = graph.add("ADD", [stem, mixed], [net.tensor("net/join/add", image, net.grid(3.3, -30))], options("Add"))
    pooled = net.tensor("net/pool/Mean", [1, 8], net.grid(1.5, -20))
    graph.add("MEAN", [joined, net.numbers([1, 2])], [pooled], options("Reducer"))
    scores = net.tensor("net/head/MatMul;net/head/BiasAdd", [1, 5], net.grid(2, 7))
    graph.add("FULLY_CONNECTED", [pooled, *net.parameters(pooled, [5, 8], None)], [scores], options("FullyConnected"))
    shares = net.tensor("net/shares/Softmax", [1, 5], net.grid(1 if dtype == "int16" else 0.5, -128))
    graph.give(graph.add("SOFTMAX", [scores], [shares], options("Softmax", beta=1.0)), joined)
    return net.file


def lstm() -> ModelFile:
    net = Network("int8")
    graph, hidden_grid = net.graph, [1 / 128, -1]
    x = net.tensor("steps", [1, 3, 24], net.grid(4, 3))
    graph.stored.inputs = [x]
    weights, biases = zip(*(net.parameters(x, [24, 24], None) for _ in range(4)), strict=True)
    recurrent = [net.parameters(x, [24, 24], None)[0] for _ in range(4)]
    hidden = graph.tensor("int8", [1, 24], hidden_grid, variable=True)
    cell = graph.tensor("int16", [1, 24], [2.0**-11, 0], variable=True)
    operands = [x, *weights, *recurrent, -1, -1, -1, *biases, -1, -1, hidden, cell, -1, -1, -1, -1]
    given = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=10.0)
    graph.give(graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, [net.tensor("", [1, 3, 24], hidden_grid)], given))
    # Vela reads the scales inside the cell from these.
    inner = [graph.tensor("float32", [0]) for _ in range(4)] + [graph.tensor("int8", [0], hidden_grid)]
    graph.stored.operators[0].intermediates = inner
    return net.file


def pair(graph: Subgraph) -> int:
    return graph.tensor("float32", [2])


def handle(graph: Subgraph) -> int:
    return graph.add("VAR_HANDLE", [], [graph.tensor(None, [])], options("VarHandle", container="", sharedName="total"))


def add_to_total(graph: Subgraph, x: int) -> int:
    variable = handle(graph)
    total = graph.add("ADD", [graph.add("READ_VARIABLE", [variable], [pair(graph)]), x], [pair(graph)], options("Add"))
    graph.add("ASSIGN_VARIABLE", [variable, total], [])
    return total


def start_total(file: ModelFile, *callers: Subgraph) -> None:
    graph = file.subgraph()
    graph.add("ASSIGN_VARIABLE", [handle(graph), graph.constant(np.array([10, 20], np.float32))], [])
    for caller in callers:
        caller.add("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=graph.index))


def flow() -> ModelFile:
    """Adds its input to a variable three times in a loop, and once more if it starts with a positive number."""
    file = ModelFile()
    main, test, body, then, otherwise = (file.subgraph() for _ in range(5))
    start_total(file, main)
    count, _ = test.input("int32", [1]), test.input("float32", [2])
    test.give(test.add("LESS", [count, test.constant(np.array([3], np.int32))], [test.tensor("bool", [1])]))
    count, x = body.input("int32", [1]), body.input("float32", [2])
    add_to_total(body, x)
    one = body.constant(np.array([1], np.int32))
    count = body.add("ADD", [count, one], [body.tensor("int32", [1])], options("Add"))
    body.give(count, body.add("ABS", [x], [pair(body)]))
    then.give(add_to_total(then, then.input("float32", [2])))
    otherwise.give(otherwise.add("NEG", [otherwise.input("float32", [2])], [pair(otherwise)]))

    x, zero, size = main.input("float32", [2], name="x"), main.constant(np.array([0], np.int32)), pair(main)
    given = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    main.add("WHILE", [zero, x], [main.tensor("int32", [1]), size], given)
    first = main.add("SLICE", [x, zero, main.constant(np.array([1], np.int32))], [main.tensor("float32", [1])])
    is_positive = main.add("GREATER", [first, main.constant(np.zeros(1, np.float32))], [main.tensor("bool", [1])])
    given = options("If", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index)
    chosen = main.add("IF", [is_positive, size], [pair(main)], given)
    main.give(chosen, main.add("READ_VARIABLE", [handle(main)], [pair(main)]))
    return file


def signatures() -> ModelFile:
    file = ModelFile()
    adding, scaling = file.subgraph(), file.subgraph()
    start_total(file, adding, scaling)
    adding.give(add_to_total(adding, adding.input("float32", [2])))
    total = scaling.add("READ_VARIABLE", [handle(scaling)], [pair(scaling)])
    scaling.give(scaling.add("MUL", [total, scaling.input("float32", [2])], [pair(scaling)], options("Mul")))
    file.sign("add", adding, ["amount"])
    file.sign("scaled", scaling, ["factor"])
    return file


def custom() -> ModelFile:
    file = ModelFile()
    graph = file.subgraph()
    given = flexbuffers.Dumps({"gain": 2.5, "order": [1, 0], "mode": "steep"})
    graph.give(graph.add("Scale-Swap", [graph.input("float32", [2], name="x")], [pair(graph)], given))
    return file


def nested(depth: int, then: Callable[[int], int], otherwise: Callable[[int], int]) -> ModelFile:
    """Each subgraph but the last is an IF, whose branches follow from its own number."""
    file = ModelFile()
    for index in range(depth + 1):
        graph = file.subgraph()
        flag = graph.input("bool", [1])
        given = options("If", thenSubgraphIndex=then(index), elseSubgraphIndex=otherwise(index))
        operator = ("IF", [flag, flag], given) if index < depth else ("LOGICAL_NOT", [flag], None)
        graph.give(graph.add(operator[0], operator[1], [graph.tensor("bool", [1])], operator[2]))
    return file


def record(name: str, file: ModelFile, dtype: str) -> None:
    graph = file.model.subgraphs[0]
    values = np.random.default_rng(2).normal(size=(CALLS, *graph.tensors[graph.inputs[0]].shape))
    inputs: Array = (values if dtype == "float32" else np.clip(values / 4, -1, 1) * np.iinfo(dtype).max).astype(dtype)
    calls = run_in_micro(file.contents(), [[each] for each in inputs])
    assert calls, f"TFLite Micro can't run {name}"
    (FOLDER / f"{name}.tflite").write_bytes(file.contents())
    np.savez(FOLDER / f"{name}.inputs.npz", inputs)
    np.savez(FOLDER / f"{name}.expected.npz", *(np.stack(results) for results in zip(*calls, strict=True)))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for dtype in ("float32", "int8", "int16"):
        record(f"classifier_{dtype}", classifier(dtype), dtype)
    record("lstm", lstm(), "int8")
    record("flow", flow(), "float32")
    unrecorded = {
        "signatures": signatures(),
        "custom": custom(),
        "calls_in_a_circle": nested(2, lambda index: 1 - index, lambda _: 2),
        "calls_too_deep": nested(18, lambda index: index + 1, lambda _: 18),
        "calls_too_often": nested(15, lambda index: index + 1, lambda index: index + 1),
    }
    for name, file in unrecorded.items():
        (FOLDER / f"{name}.tflite").write_bytes(file.contents())


if __name__ == "__main__":
    main()
