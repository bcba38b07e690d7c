"""Reads a .tosa file with the TOSA project's own schema, and runs it in the reference model."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tosa_reference_model
from ml_dtypes import bfloat16
from tosa.DType import DType
from tosa.Op import Op
from tosa.TosaGraph import TosaGraph

from harness.tensors import TensorType, as_bits_if_bfloat16

OP_NAMES = {number: name for name, number in vars(Op).items() if name.isupper()}
DTYPES = {
    DType.BOOL: np.bool_,
    DType.INT8: np.int8,
    DType.INT16: np.int16,
    DType.INT32: np.int32,
    DType.INT48: np.int64,
    DType.FP16: np.float16,
    DType.BF16: bfloat16,
    DType.FP32: np.float32,
}


class Tosa:
    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        block = TosaGraph.GetRootAs(graph).Regions(0).Blocks(0)
        tensors = {tensor.Name(): tensor for tensor in map(block.Tensors, range(block.TensorsLength()))}

        def type_of(name: bytes) -> TensorType:
            tensor = tensors[name]
            return TensorType(np.dtype(DTYPES[tensor.Type()]), tuple(map(tensor.Shape, range(tensor.ShapeLength()))))

        self.inputs = [type_of(block.Inputs(i)) for i in range(block.InputsLength())]
        self.outputs = [type_of(block.Outputs(i)) for i in range(block.OutputsLength())]
        self.ops = Counter(OP_NAMES[block.Operators(i).Op()] for i in range(block.OperatorsLength()))

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        checked = [kind.from_bytes(kind.to_bytes(array)) for kind, array in zip(self.inputs, inputs, strict=True)]
        arrays = [as_bits_if_bfloat16(array, "uint16") for array in checked]
        results, status = tosa_reference_model.run(self.graph, arrays, verbosity="NONE")
        assert status == tosa_reference_model.GraphStatus.TOSA_VALID, f"the reference model says {status}"
        return [kind.from_bytes(np.asarray(array).tobytes()) for kind, array in zip(self.outputs, results, strict=True)]


def run_tosa(path: Path, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    return Tosa(path.read_bytes()).run(inputs)
