"""What a board needs: integer inputs and outputs, memory budgets, and the C header."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness.runtime import COMPILE_FLAGS, LINK_FLAGS

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
KEYWORDS = EXAMPLES / "keyword_spotting"
POOLED = [EXAMPLES / "tutorial/pooled.pt2", "--quantize", "int8", "--calibration", EXAMPLES / "tutorial/pooled.npz"]
ON_U55 = [KEYWORDS / "model.pt2", "--target", "ethos-u55", "--quantize", "int8"]
ON_U55 += ["--calibration", KEYWORDS / "calibration.npz"]
CONSTANT_READER = """
#include <cstdio>
#include <executorch/extension/module/module.h>
int main(int, char** words) {
  executorch::extension::Module module(words[1]);
  std::printf("%.8e %ld", module.get("input0_scale")->toDouble(), module.get("output0_zp")->toInt());
}
"""


def macro(header, name):
    return float(re.search(rf"#define \w+?_{name} \(?([-+.\de]+)", header.read_text()).group(1))


def array_in(header, name, dtype):
    return np.array(re.search(rf"_{name}\[\][^=]*= {{([^}}]*)}}", header.read_text()).group(1).split(","), dtype)


def build_and_run(source, folder, *arguments):
    command = ["g++", source, f"-I{folder}", "-o", folder / "firmware", *COMPILE_FLAGS, *LINK_FLAGS]
    subprocess.run(command, check=True)
    return subprocess.run([folder / "firmware", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("codes", ["int8", "uint8", "int16"])
def test_the_caller_may_pass_integers_with_channels_last(rewrite, load_pte, tmp_path, codes):
    ports = ["--io", codes, "--io-layout", "nhwc", "--require-full-delegation"]
    rewrite("compile", *POOLED, "--target", "TOSA-1.0+INT+int16", *ports, "--header", "m.h", "-o", "m.pte")
    header, program = tmp_path / "m.h", load_pte(tmp_path / "m.pte")
    assert not program.host_kernels()

    image = np.load(EXAMPLES / "tutorial/pooled.npz")["arr_0"].transpose(0, 2, 3, 1)
    passed = np.round(image / macro(header, "INPUT0_SCALE")) + macro(header, "INPUT0_ZERO_POINT")
    (result,) = program.run([np.clip(passed, np.iinfo(codes).min, np.iinfo(codes).max).astype(codes)])
    assert result.dtype == codes
    expected = np.load(EXAMPLES / "tutorial/pooled_expected.npz")["arr_0"].transpose(0, 2, 3, 1)
    decoded = (result - macro(header, "OUTPUT0_ZERO_POINT")) * macro(header, "OUTPUT0_SCALE")
    np.testing.assert_allclose(decoded, expected, atol=0.03 * np.abs(expected).max())

    (result,) = program.run([array_in(header, "input0_test", codes).reshape(image.shape)])
    np.testing.assert_array_equal(result.ravel(), array_in(header, "output0_test", codes))


def test_the_program_tells_its_scales(rewrite, tmp_path):
    rewrite("compile", *POOLED, "--target", "TOSA-1.0+INT", "--io", "int8", "--header", "m.h", "-o", "m.pte")
    (tmp_path / "reader.cpp").write_text(CONSTANT_READER)
    scale, zero = build_and_run(tmp_path / "reader.cpp", tmp_path, tmp_path / "m.pte").split()
    assert float(scale) == macro(tmp_path / "m.h", "INPUT0_SCALE")
    assert int(zero) == macro(tmp_path / "m.h", "OUTPUT0_ZERO_POINT")


def test_integers_need_a_quantized_model(rewrite):
    ran = rewrite("compile", POOLED[0], "--target", "TOSA-1.0+FP", "--io", "int8", "-o", "m.pte", status=1)
    assert "`image` is not quantized" in ran.stderr


def test_firmware_passes_its_self_test(rewrite, tmp_path):
    rewrite("compile", KEYWORDS / "model.pt2", "--target", "host", "--header", "kws.h", "-o", "kws.pte")
    assert build_and_run(EXAMPLES / "firmware/self_test.cpp", tmp_path) == "the self-test passes\n"


def test_the_header_is_c_whatever_its_name(rewrite, tmp_path):
    rewrite("compile", *ON_U55, "--io", "int8", "--header", "2 kws*é.h", "-o", "kws.pte")
    header = tmp_path / "2 kws*é.h"
    subprocess.run(["gcc", "-std=c11", "-pedantic-errors", "-fsyntax-only", "-x", "c", header], check=True)
    assert array_in(header, "program", np.uint8).tobytes() == (tmp_path / "kws.pte").read_bytes()


def test_the_smallest_size_that_is_named_works(rewrite, tmp_path):
    refused = rewrite("compile", *ON_U55, "--sram", "1K", "-o", "kws.pte", status=1).stderr
    assert not (tmp_path / "kws.pte").exists()
    smallest = int(re.search(r"the smallest size that works is --sram (\d+)K", refused).group(1))
    rewrite("compile", *ON_U55, "--sram", f"{smallest}K", "--header", "kws.h", "-o", "kws.pte")
    needed = macro(tmp_path / "kws.h", "MEMORY_BYTES")
    assert (smallest - 1) * 1024 < needed <= smallest * 1024


def test_flash_counts_the_whole_file(rewrite, tmp_path):
    command = ["compile", *POOLED, "--target", "TOSA-1.0+INT", "-o", "m.pte"]
    rewrite(*command)
    size = (tmp_path / "m.pte").stat().st_size
    rewrite(*command, "--flash", size)
    assert f"takes {size} bytes" in rewrite(*command, "--flash", size - 1, status=1).stderr
    assert "a size such as 640K" in rewrite(*command, "--flash", "lots", status=2).stderr


def test_work_on_the_host_can_be_an_error(rewrite, tmp_path):
    (tmp_path / "m.rir").write_text("(x: f32[4]) -> aten.topk(aten.relu(x), 2)[0]")
    ran = rewrite("compile", "m.rir", "--target", "TOSA-1.0+FP", "--require-full-delegation", "-o", "m.pte", status=1)
    assert "aten.topk" in ran.stderr
    assert not (tmp_path / "m.pte").exists()
