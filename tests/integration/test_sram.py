"""What `--sram` does when Vela alone can't meet it: an arena in the scratch, another order, and patches."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness.runtime import COMPILE_FLAGS, LINK_FLAGS

FIRMWARE = Path(__file__).resolve().parents[2] / "examples/firmware"
SHAPE = (1, 3, 61, 46)
# Odd sizes, strides, dilation, padding, a residual sum and both pools.
LAYERS = """(x: f32[1,3,61,46])
  a = aten.relu(aten.conv2d(x, f32[32,3,3,3]{random 1}, none, [1,1], [1,1]))
  b = aten.hardswish(aten.conv2d(a, f32[32,1,3,3]{random 2}, none, [1,1], [2,2], [2,2], 32))
  c = aten.max_pool2d(aten.add.Tensor(a, b), [3,3], [2,2], [1,1])
  d = aten.conv2d(c, f32[16,32,3,3]{random 3}, none, [2,2], [1,1])
-> aten.avg_pool2d(d, [2,2])"""
# Several calls, a tensor that outlasts one, and kernels between them that use the scratch too.
MANY_CALLS = """(x: f32[1,3,61,46])
  a = aten.conv2d(x, f32[2,3,3,3]{random 1}, none, [3,3])
  best, at = aten.topk(a, 8)
  b = aten.conv2d(aten.conv2d(best, f32[64,2,1,1]{random 2}), f32[2,64,3,3]{random 3}, none, [1,1], [1,1])
-> aten.sort(aten.add.Tensor(aten.sort(b)[0], aten.cumsum(best, 3)))[0]"""


@pytest.fixture
def command(tmp_path):
    def command_for(text, target="ethos-u55-128", shape=SHAPE):
        (tmp_path / "model.rir").write_text(text)
        np.savez(tmp_path / "samples.npz", np.random.default_rng(0).uniform(-1, 1, (2, *shape)).astype(np.float32))
        quantized = ["--quantize", "int8", "--calibration", "samples.npz", "--max-cost", "1"]
        return ["compile", "model.rir", "--target", target, *quantized, "--report", "report.json"]

    return command_for


@pytest.fixture
def memory(tmp_path):
    return lambda: json.loads((tmp_path / "report.json").read_text())["memory"]


@pytest.fixture
def least_budget(rewrite):
    def named_by_refusal(*arguments):
        refusal = rewrite(*arguments, "--sram", "1K", status=1).stderr
        return int(re.search(r"the smallest size that works is --sram (\d+)K", refusal)[1]) * 1024

    return named_by_refusal


@pytest.mark.parametrize(
    ("target", "output"),
    [("ethos-u55-128", "p.pte"), pytest.param("ethos-u85-256", "p.tflite", marks=pytest.mark.long)],
)
def test_patches_meet_a_budget_with_the_same_results(target, output, command, memory, least_budget, rewrite, evaluate):
    arguments = [*command(LAYERS, target), "--io", "int8", "-o", output]
    codes = {"x": np.random.default_rng(1).integers(-128, 128, SHAPE, np.int8)}
    rewrite(*arguments, "--vela-optimise", "size")
    whole, (wanted,) = memory()["scratch_bytes"], evaluate(output, codes)
    assert len(np.unique(wanted)) > 20

    least = least_budget(*arguments)
    assert least < whole / 2
    for budget in (least, (least + whole) // 2):
        summary = rewrite(*arguments, "--sram", budget).stdout
        assert re.search(r"in \d+ patches", summary)
        assert "checked: in simulation" in summary
        assert memory()["ram_bytes"] <= budget
        np.testing.assert_array_equal(evaluate(output, codes)[0], wanted)


def test_a_budget_asks_for_no_more_than_it_must(command, memory, rewrite, tmp_path):
    arguments = [*command(LAYERS), "--io", "int8", "--header", "m.h", "-o", "m.pte"]
    rewrite(*arguments, "--vela-optimise", "size")
    apart = memory()["ram_bytes"]
    assert "to fit in RAM" not in rewrite(*arguments, "--sram", apart).stdout
    assert f"M_MEMORY_BYTES {memory()['ram_bytes']}\n" in (tmp_path / "m.h").read_text()
    summary = rewrite(*arguments, "--sram", apart - 1).stdout
    assert "must share one block" in summary
    assert "patches" not in summary


def test_the_hungriest_branch_of_a_sum_runs_first(command, memory, least_budget, rewrite):
    """A flip keeps the wide tensor from cascades and patches."""
    text = """(x: f32[1,16,16,16])
      wide = aten.flip(aten.conv2d(x, f32[96,16,1,1]{random 1}), [2])
      hungry = aten.conv2d(wide, f32[64,96,1,1]{random 2})
    -> aten.add.Tensor(hungry, aten.conv2d(x, f32[64,16,1,1]{random 3}))"""
    arguments = [*command(text, shape=(1, 16, 16, 16)), "--io", "int8", "--io-layout", "nhwc", "-o", "m.c"]
    rewrite(*arguments, "--vela-optimise", "size")
    as_written = memory()["ram_bytes"]
    least = least_budget(*arguments)
    assert least <= as_written - 16 * 16 * (64 - 16)
    assert "patches" not in rewrite(*arguments, "--sram", least).stdout


@pytest.fixture(scope="module")
def backend_objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backend")
    backend = Path(__file__).parent / "harness/ethos_backend.cpp"
    subprocess.run(["g++", "-c", backend, f"-I{FIRMWARE}/npu", *COMPILE_FLAGS], cwd=folder, check=True)
    subprocess.run(["gcc", "-c", FIRMWARE / "npu/simulated_npu.c"], cwd=folder, check=True)
    return list(folder.glob("*.o"))


@pytest.mark.parametrize(
    ("text", "ports"),
    [
        pytest.param(LAYERS, ["--io", "int8"], id="codes"),
        pytest.param(MANY_CALLS, [], id="calls", marks=pytest.mark.long),
    ],
)
def test_the_runtime_works_in_the_shared_block(
    text, ports, backend_objects, command, memory, least_budget, rewrite, tmp_path
):
    arguments = [*command(text), *ports, "--header", "kws.h", "-o", "kws.pte"]
    rewrite(*arguments, "--sram", least_budget(*arguments))
    size = memory()
    assert size["ram_bytes"] < size["arena_bytes"] + size["scratch_bytes"]
    assert f"KWS_MEMORY_BYTES {size['ram_bytes']}\n" in (tmp_path / "kws.h").read_text()
    build = ["g++", FIRMWARE / "self_test.cpp", *backend_objects, "-I.", "-o", "firmware", *COMPILE_FLAGS, *LINK_FLAGS]
    subprocess.run(build, cwd=tmp_path, check=True)
    subprocess.run(["./firmware"], cwd=tmp_path, env={"REWRITE": rewrite.program}, check=True)
