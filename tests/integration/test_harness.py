"""Graphs that the compiler had no part in, so that a broken tool or driver is not taken for a fault of ours."""

import subprocess

import numpy as np
import pytest
import tosa_serializer as ts

from harness.tosa import DTYPES, Tosa

TOSA_DTYPES = {np.dtype(dtype).name: ts.DType(number) for number, dtype in DTYPES.items()}


def write_concat(path, dtype):
    """Joins a [1, 2] and a [2, 2] tensor."""
    serializer = ts.TosaSerializer("", targetMajor=1, targetMinor=0, targetPatch=0, targetDraft=False)
    # The converter refuses the files of a serializer that is newer than its own, unless they have this mark.
    serializer.setExperimentalDevVersion()
    block = serializer.currRegion.currBasicBlock
    for name, rows in (("a", 1), ("b", 2), ("joined", 3)):
        block.addTensor(name, [rows, 2], TOSA_DTYPES[dtype])
    block.addInput("a")
    block.addInput("b")
    block.addOutput("joined")
    attribute = ts.TosaSerializerAttribute()
    attribute.ConcatAttribute(0)
    serializer.addOperator(ts.Op.CONCAT, ["a", "b"], ["joined"], attribute)
    path.write_bytes(serializer.serialize())


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "int32", "float16", "bfloat16", "float32"])
def test_reference_model_and_emulator_carry_each_dtype(dtype, tmp_path, run_tosa, run_vgf):
    graph, converted = tmp_path / "concat.tosa", tmp_path / "concat.vgf"
    write_concat(graph, dtype)
    subprocess.run(["model-converter", "-i", graph, "-o", converted], check=True)
    whole = np.array([[0, -1], [2, 0], [-4, 5]]).astype(dtype)
    parts = [whole[:1], whole[1:]]

    for results in (run_tosa(graph, parts), run_vgf(converted, parts, Tosa(graph.read_bytes()).outputs)):
        assert [(result.dtype, result.tolist()) for result in results] == [(whole.dtype, whole.tolist())]


def test_runtime_refuses_a_file_that_is_no_program(tmp_path, load_pte):
    (tmp_path / "zeros.pte").write_bytes(bytes(256))
    with pytest.raises(AssertionError, match="ExecuTorch fails to load"):
        load_pte(tmp_path / "zeros.pte")
