"""Bad input gets one message and the right exit status, and no file is written or changed."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).resolve().parents[2]
FIXTURES = PROJECT / "tests/fixtures/pt2"
MODEL = PROJECT / "examples/keyword_spotting/model.pt2"
FLOAT = ["--target", "TOSA-1.0+FP"]
INT8 = ["--target", "TOSA-1.0+INT", "--quantize", "int8"]
SAMPLES = np.ones((2, 1, 49, 10), np.float32)


@pytest.fixture
def refusal(rewrite, tmp_path):
    """What `compile` says when it fails, both with and without an earlier output."""

    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    def run(*arguments, status=1, output="out.pte"):
        messages = []
        for _ in range(2):
            before = contents()
            ran = rewrite("compile", *arguments, "-o", output, status=status)
            assert contents() == before
            assert ran.stdout == ""
            assert ran.stderr.count("error: ") == 1, ran.stderr
            messages.append(ran.stderr)
            (tmp_path / output).write_text("from an earlier run")
        assert messages[0] == messages[1]
        return messages[0]

    return run


def test_missing_model(refusal):
    assert re.match(r"nowhere\.pt2: error: .*No such file", refusal("nowhere.pt2", *FLOAT))


@pytest.mark.parametrize("extension", [".pt2", ".rwb", ".rir"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_truncated_model(extension, share, rewrite, refusal, tmp_path):
    whole = MODEL
    if extension != ".pt2":
        whole = tmp_path / f"whole{extension}"
        rewrite("opt", MODEL, "-o", whole)
    content = whole.read_bytes()
    (tmp_path / f"cut{extension}").write_bytes(content[: int(len(content) * share)])
    assert refusal(f"cut{extension}", *FLOAT).startswith(f"cut{extension}:")


def test_foreign_files(refusal, tmp_path):
    (tmp_path / "picture.pt2").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(100))
    np.savez(tmp_path / "data.npz", SAMPLES)
    (tmp_path / "folder.pt2").mkdir()
    for name in ("picture.pt2", "data.npz", "folder.pt2"):
        assert refusal(name, *FLOAT).startswith(f"{name}: error: ")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("checkpoint.pt", "torch.export.save"),
        ("training.pt2", "eval()"),
        ("data_dependent.pt2", "torch.where"),
    ],
)
def test_wrong_kind_of_export(name, remedy, refusal):
    message = refusal(FIXTURES / name, *FLOAT)
    assert name in message
    assert remedy in message


def test_unknown_op(refusal, tmp_path):
    with zipfile.ZipFile(MODEL) as source, zipfile.ZipFile(tmp_path / "custom.pt2", "w") as changed:
        for name in source.namelist():
            changed.writestr(name, source.read(name).replace(b"torch.ops.aten.relu.", b"torch.ops.mine.squash."))
    message = refusal("custom.pt2", *FLOAT)
    for part in ("custom.pt2", "mine.squash", "stem", "--rules"):
        assert part in message


def test_export_that_states_a_wrong_type(rewrite, tmp_path):
    with zipfile.ZipFile(MODEL) as source, zipfile.ZipFile(tmp_path / "wrong.pt2", "w") as changed:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("/model.json"):
                program = json.loads(content)
                program["graph_module"]["graph"]["tensor_values"]["relu"]["sizes"][-1]["as_int"] += 1
                content = json.dumps(program)
            changed.writestr(name, content)
    assert "of `aten.relu` is said to be f32[" in rewrite("run", "wrong.pt2", status=1).stderr


@pytest.mark.parametrize(
    ("name", "text", "arguments", "suggestion"),
    [
        ("my.rules", "version 1\nrule r: veiw(x, _) => x", [MODEL, *FLOAT, "--rules", "my.rules"], "2:9: .*`view`"),
        ("my.target", 'target "t":\n  acepts add', [MODEL, "--target", "my.target"], "2:3: .*`accepts`"),
        ("my.rir", "(x: f32[2])\n-> ngg(x)", ["my.rir", *FLOAT], "2:4: .*`neg`"),
    ],
    ids=["rules", "descriptor", "graph"],
)
def test_mistake_in_a_text_file(name, text, arguments, suggestion, refusal, tmp_path):
    (tmp_path / name).write_text(text)
    assert re.match(rf"{name}:{suggestion}\?\n$", refusal(*arguments), re.DOTALL)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--target", "ethos-u55"], "--quantize int8"),
        (["--target", "TOSA-1.0+INT"], "--quantize int8"),
        (["--target", "ethos-u55-100"], "did you mean"),
        ([*FLOAT, "--quantize", "int8"], "+INT"),
        (["--target", "TOSA-1.0+INT", "--quantize", "a16w8"], "+int16"),
    ],
)
def test_target_that_does_not_suit(options, remedy, refusal):
    assert remedy in refusal(MODEL, *options).partition("help: ")[2]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"feature": SAMPLES}, "features"),
        ({"features": SAMPLES, "others": SAMPLES}, "2 arrays"),
        ({"features": SAMPLES[:, :, :48]}, "48"),
        ({"features": SAMPLES.astype(np.int32)}, "i32"),
        ({"features": SAMPLES[:0]}, "no samples"),
        ({"features": SAMPLES * np.array([1, np.nan], np.float32).reshape(2, 1, 1, 1)}, "NaN"),
        ({}, "features"),
    ],
    ids=["name", "extra", "shape", "dtype", "empty", "nan", "no_array"],
)
def test_bad_calibration_data(arrays, cause, refusal, tmp_path):
    np.savez(tmp_path / "data.npz", **arrays)
    message = refusal(MODEL, *INT8, "--calibration", "data.npz")
    assert message.startswith("data.npz: error: ")
    assert cause in message


def test_float64_calibration_data_is_as_good_as_float32(rewrite, tmp_path):
    for dtype in ("float32", "float64"):
        np.savez(tmp_path / "data.npz", SAMPLES.astype(dtype))
        rewrite("compile", MODEL, *INT8, "--calibration", "data.npz", "-o", f"{dtype}.pte")
    assert (tmp_path / "float32.pte").read_bytes() == (tmp_path / "float64.pte").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "output", "cause"),
    [
        ([MODEL], "out.pte", "--target"),
        (FLOAT, "out.pte", "MODEL"),
        ([MODEL, *FLOAT, "--quantise", "int8"], "out.pte", "--quantize"),
        ([MODEL, *FLOAT, "--quantize", "int4"], "out.pte", "a16w8"),
        ([MODEL, *FLOAT, "--per-tensor"], "out.pte", "needs --quantize"),
        ([MODEL, *FLOAT], "out.onnx", ".pte"),
        ([MODEL, "--target", "host"], "out.tosa", "makes no .tosa"),
    ],
)
def test_wrong_call(arguments, output, cause, refusal):
    assert cause in refusal(*arguments, output=output, status=2)


@pytest.mark.parametrize(("part", "whole"), [("u55", "ethos-u55"), ("U85-256", "ethos-u85-256"), ("m55", "cortex-m55")])
def test_a_part_of_a_targets_name_leads_to_the_whole(rewrite, part, whole):
    assert f"did you mean `{whole}`?" in rewrite("targets", part, status=1).stderr


def test_help_before_a_verb_describes_that_verb(rewrite):
    assert rewrite("help", "run").stdout == rewrite("run", "--help").stdout
    assert "did you mean `run`?" in rewrite("help", "rnu", status=2).stderr


def test_running_c_says_what_to_run_instead(rewrite):
    rewrite("compile", MODEL, "--target", "host", "-o", "kws.c")
    assert "compile it to a .pte file" in rewrite("run", "kws.c", status=1).stderr


def test_floats_for_an_integer_input_say_how_to_convert_them(rewrite):
    rewrite("compile", MODEL, *INT8, "--io", "int8", "-o", "kws.pte")
    ran = rewrite("run", "kws.pte", "--input", MODEL.with_name("input.npz"), status=1)
    assert "round(x / scale) + zero point" in ran.stderr
