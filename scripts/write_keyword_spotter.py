#!/usr/bin/env python3
"""Writes the keyword spotter of examples/ again, as a float model.onnx and as an int8 model.tflite.

Both take and return what model.pt2 does. It needs onnx, onnxruntime and tflite-micro, and no PyTorch.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from tflite_files import Array, ModelFile, options, run_in_micro

FOLDER = Path(__file__).resolve().parents[1] / "examples" / "keyword_spotting"
FEATURES, SCORES = [1, 1, 49, 10], [1, 12]
MAPS = [1, 25, 5, 32]  # what each convolution gives, with its channels last
STEM_PADDING = [5, 1]
NORM_EPSILON = 1e-5
RELU, VALID = 1, 1


@dataclass
class Layer:
    name: str
    weight: Array
    bias: Array

    @property
    def is_depthwise(self) -> bool:
        return self.weight.shape[1:] == (1, 3, 3)


def read_layers() -> list[Layer]:
    """The convolutions, each with its batch norm folded in, and last the classifier."""
    with zipfile.ZipFile(FOLDER / "model.pt2") as export:
        listed = json.loads(export.read("model/data/weights/model_weights_config.json"))["config"]

        def weight(name: str) -> Array:
            shape = [size["as_int"] for size in listed[name]["tensor_meta"]["sizes"]]
            contents = export.read(f"model/data/weights/{listed[name]['path_name']}")
            return np.frombuffer(contents, np.float32).reshape(shape)

        layers = []
        for name in ("stem", "blocks.0.0", "blocks.0.1", "blocks.1.0", "blocks.1.1"):
            gain = weight(f"{name}.1.weight") / np.sqrt(weight(f"{name}.1.running_var") + NORM_EPSILON)
            bias = weight(f"{name}.1.bias") - gain * weight(f"{name}.1.running_mean")
            layers.append(Layer(name, weight(f"{name}.0.weight") * gain.reshape(-1, 1, 1, 1), bias))
        return [*layers, Layer("classifier", weight("classifier.weight"), weight("classifier.bias"))]


def as_onnx(layers: list[Layer]) -> onnx.ModelProto:
    nodes, x = [], "features"
    for layer in layers[:-1]:
        operands = [x, f"{layer.name}.weight", f"{layer.name}.bias"]
        conv = helper.make_node("Conv", operands, [f"{layer.name}.sums"], f"/{layer.name}/Conv")
        if layer is layers[0]:
            conv.attribute.append(helper.make_attribute("strides", [2, 2]))
            conv.attribute.append(helper.make_attribute("pads", STEM_PADDING * 2))
        elif layer.is_depthwise:
            conv.attribute.append(helper.make_attribute("group", len(layer.weight)))
            conv.attribute.append(helper.make_attribute("pads", [1] * 4))
        x = layer.name
        nodes += [conv, helper.make_node("Relu", conv.output, [x], f"/{layer.name}/Relu")]
    operands = ["flat", "classifier.weight", "classifier.bias"]
    nodes += [
        helper.make_node("GlobalAveragePool", [x], ["pool"], "/pool/GlobalAveragePool"),
        helper.make_node("Flatten", ["pool"], ["flat"], "/Flatten"),
        helper.make_node("Gemm", operands, ["scores"], "/classifier/Gemm", transB=1),
    ]
    graph = helper.make_graph(
        nodes,
        "keyword_spotter",
        [helper.make_tensor_value_info("features", onnx.TensorProto.FLOAT, FEATURES)],
        [helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, SCORES)],
        [
            numpy_helper.from_array(getattr(layer, part), f"{layer.name}.{part}")
            for layer in layers
            for part in ("weight", "bias")
        ],
    )
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def calibrated_grids(model: onnx.ModelProto) -> dict[str, list[float]]:
    """A scale and a zero point for each value of the model."""
    observed = onnx.ModelProto.FromString(model.SerializeToString())
    observed.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in model.graph.node[:-1])
    session = onnxruntime.InferenceSession(observed.SerializeToString())
    samples = np.load(FOLDER / "calibration.npz")["features"]
    results = zip(*(session.run(None, {"features": sample}) for sample in samples), strict=True)
    seen = dict(zip((output.name for output in observed.graph.output), results, strict=True)) | {"features": samples}
    grids = {}
    for name, values in seen.items():
        low, high = min(float(np.min(values)), 0), max(float(np.max(values)), 0)
        grids[name] = [(high - low) / 255, round(-128 - 255 * low / (high - low))]
    return grids


def as_tflite(layers: list[Layer], grids: dict[str, list[float]]) -> bytes:
    file = ModelFile()
    graph = file.subgraph()

    def numbers(values: list[int] | list[list[int]]) -> int:
        return graph.constant(np.array(values, np.int32))

    def parameters(weight: Array, bias: Array, axis: int, input_scale: float) -> list[int]:
        peaks = np.abs(weight).max(tuple(other for other in range(weight.ndim) if other != axis), keepdims=True)
        scales, zeros = peaks.ravel() / 127, np.zeros(len(bias), int)
        return [
            graph.constant(np.round(weight / peaks * 127).astype(np.int8), [scales, zeros, axis]),
            graph.constant(np.round(bias / scales / input_scale).astype(np.int32), [scales * input_scale, zeros]),
        ]

    grid, (rows, columns) = grids["features"], STEM_PADDING
    x = graph.input("float32", FEATURES, name="features")
    x = graph.add("QUANTIZE", [x], [graph.tensor("int8", FEATURES, grid, "codes")])
    x = graph.add("RESHAPE", [x, numbers([1, 49, 10, 1])], [graph.tensor("int8", [1, 49, 10, 1], grid, "image")])
    padded = graph.tensor("int8", [1, 49 + 2 * rows, 10 + 2 * columns, 1], grid, "stem/Pad")
    x = graph.add("PAD", [x, numbers([[0, 0], [rows, rows], [columns, columns], [0, 0]])], [padded])
    for layer in layers[:-1]:
        y = graph.tensor("int8", MAPS, grids[layer.name], f"{layer.name}/Relu")
        if layer.is_depthwise:
            given = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1, fusedActivationFunction=RELU)
            constants = parameters(layer.weight.transpose(1, 2, 3, 0), layer.bias, 3, grid[0])
            graph.add("DEPTHWISE_CONV_2D", [x, *constants], [y], given)
        else:
            stride = 2 if layer is layers[0] else 1
            given = options("Conv2D", padding=VALID, strideH=stride, strideW=stride, fusedActivationFunction=RELU)
            constants = parameters(layer.weight.transpose(0, 2, 3, 1), layer.bias, 0, grid[0])
            graph.add("CONV_2D", [x, *constants], [y], given)
        x, grid = y, grids[layer.name]
    pooled = graph.tensor("int8", [1, MAPS[-1]], grids["pool"], "pool/Mean")
    graph.add("MEAN", [x, numbers([1, 2])], [pooled], options("Reducer"))
    constants = parameters(layers[-1].weight, layers[-1].bias, 0, grids["pool"][0])
    codes = graph.tensor("int8", SCORES, grids["scores"], "classifier/MatMul")
    graph.add("FULLY_CONNECTED", [pooled, *constants], [codes], options("FullyConnected"))
    graph.give(graph.add("DEQUANTIZE", [codes], [graph.tensor("float32", SCORES, name="scores")]))
    return file.contents()


def main() -> None:
    layers = read_layers()
    model = as_onnx(layers)
    quantized = as_tflite(layers, calibrated_grids(model))

    features, expected = np.load(FOLDER / "input.npz")["features"], np.load(FOLDER / "expected.npz")["arr_0"]
    in_onnx_runtime = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"features": features})
    np.testing.assert_allclose(in_onnx_runtime[0], expected, atol=1e-5)
    in_micro = run_in_micro(quantized, [[features]])
    assert in_micro is not None
    np.testing.assert_allclose(in_micro[0][0], expected, atol=0.02)

    onnx.save(model, FOLDER / "model.onnx")
    (FOLDER / "model.tflite").write_bytes(quantized)


if __name__ == "__main__":
    main()
