"""Has an installed program compile the keyword spotter for the Ethos-U55 from each format, and run it.

scripts/check-install and scripts/check-windows call this, where there is nothing but Python, NumPy and Vela.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

TARGET = "ethos-u55-128"
AWKWARD_NAME = "é 模型 & co"


def assert_like_pytorch(scores, example):
    expected = np.load(example / "expected.npz")["arr_0"]
    decibels = 10 * np.log10(np.sum(expected**2) / np.sum((scores - expected) ** 2))
    assert decibels > 30, decibels
    return decibels


def try_command(program, example, extension, kept):
    """On four threads, whatever the machine has."""

    def rewrite(*arguments):
        subprocess.run(
            [program, *arguments], env=os.environ | {"REWRITE_THREADS": "4"}, stdout=subprocess.DEVNULL, check=True
        )

    compiled, report, scores = (example / f"{AWKWARD_NAME}.{kind}" for kind in ("pte", "json", "npz"))
    quantize = [] if extension == "tflite" else ["--quantize=int8", "--calibration", example / "calibration.npz"]
    rewrite("compile", example / f"model.{extension}", "-t", TARGET, *quantize, "-o", compiled, "--report", report)
    [delegate] = json.loads(report.read_bytes())["delegates"]
    assert delegate["checked"], delegate
    rewrite("run", compiled, "--input", example / "input.npz", "-o", scores)
    with np.load(scores) as results:
        [result] = results.values()
    print(f"model.{extension}: {assert_like_pytorch(result, example):.1f} dB from PyTorch's scores")
    shutil.copy(compiled, kept / f"{extension}.pte")


def try_package(example, kept):
    import rewrite

    compiled = rewrite.compile(
        example / "model.pt2", target=TARGET, quantize="int8", calibration=example / "calibration.npz"
    )
    assert compiled.data == (kept / "pt2.pte").read_bytes()
    assert compiled.report["output"] == "model.pte"
    assert "Vela 5." in compiled.summary, compiled.summary
    assert "rewrite-" not in compiled.summary.replace(str(example), ""), compiled.summary
    assert_like_pytorch(compiled.run(np.load(example / "input.npz")["features"]), example)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("example", type=Path, help="the keyword spotter's folder")
    parser.add_argument("kept", type=Path, help="a new folder, for the compiled programs")
    parser.add_argument("--package", action="store_true", help="also try the Python package")
    given = parser.parse_args()
    given.kept.mkdir()
    with tempfile.TemporaryDirectory(suffix=AWKWARD_NAME) as folder:
        # Vela then meets such a path too.
        os.environ["TMPDIR"] = os.environ["TMP"] = tempfile.tempdir = folder
        example = shutil.copytree(given.example, Path(folder, "example"))
        for extension in ("pt2", "tflite", "onnx"):
            try_command(given.program.absolute(), example, extension, given.kept)
        if given.package:
            try_package(example, given.kept)
        assert list(Path(folder).iterdir()) == [example]


if __name__ == "__main__":
    main()
