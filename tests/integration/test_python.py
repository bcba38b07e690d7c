"""The Python package. The cases that export a model run only where PyTorch is installed."""

import resource

import numpy as np
import pytest

from rewrite import CompileError, CompileWarning, compile

SUM = "(x: f32[2,3], y: f32[3]) -> add(tanh(x), y)"
INTEGER = "TOSA-1.0+INT"


@pytest.fixture(autouse=True)
def _use_the_built_program(rewrite, monkeypatch, tmp_path):
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.rir").write_text(SUM)


@pytest.fixture
def samples():
    random = np.random.default_rng(0)
    return [(random.normal(size=(2, 3)).astype("f4"), random.normal(size=3).astype("f4")) for _ in range(4)]


def test_it_makes_the_same_program_as_the_command(rewrite, samples, tmp_path):
    np.savez("data.npz", *map(np.stack, zip(*samples, strict=True)))
    options = ["--target", INTEGER, "--quantize", "int8", "--calibration", "data.npz", "--io", "int8"]
    rewrite("compile", "sum.rir", *options, "-o", "expected.pte")

    nested = [({"x": x}, [y, 3, None]) for x, y in samples]
    for calibration in (samples, iter(samples), nested, "data.npz", tmp_path / "data.npz"):
        program = compile("sum.rir", target=INTEGER, quantize="int8", calibration=calibration, options=["--io", "int8"])
        assert program.data == (tmp_path / "expected.pte").read_bytes()
    assert program.summary.startswith(f"model.pte: 1 delegate for {INTEGER}\n")
    assert (program.report["model"], program.report["output"]) == ("sum.rir", "model.pte")
    assert program.report["memory"]["flash_bytes"] == len(program.data)
    program.save("saved.pte")
    assert (tmp_path / "saved.pte").read_bytes() == program.data


def test_a_save_that_fails_keeps_the_earlier_file(tmp_path):
    program = compile("sum.rir", target="host")
    (tmp_path / "saved.pte").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            program.save("saved.pte")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "saved.pte").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["saved.pte", "sum.rir"]


def test_a_generator_may_reuse_its_buffers(samples):
    def refilled():
        x, y = map(np.empty_like, samples[0])
        for x[:], y[:] in samples:
            yield x, y

    first, second = (compile("sum.rir", target=INTEGER, quantize="int8", calibration=c) for c in (samples, refilled()))
    assert first.data == second.data


def test_a_name_may_look_like_an_option(tmp_path):
    (tmp_path / "-ü 1.rir").write_text(SUM)
    assert compile("-ü 1.rir", target="host").report["model"] == "-ü 1.rir"


def test_a_diagnostic_becomes_an_exception(tmp_path):
    (tmp_path / "bad.rir").write_text("(x: f32[2]) -> tanhh(x)")
    with pytest.raises(CompileError, match=r"(?s)^bad\.rir:1:16: error: .*tanh`"):
        compile("bad.rir", target="host")


def test_a_warning_points_at_the_caller(project):
    with pytest.warns(CompileWarning, match=r"^calibrating on the model's example inputs alone\n  help") as caught:
        compile(project / "examples/tutorial/pooled.pt2", target=INTEGER, quantize="int8")
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"quantize": "int3"}, ValueError, "^--quantize can't be `int3`; it is one of int8, a16w8$"),
        ({"options": "-O2 --per-tensor"}, TypeError, r"\['-O2', '--per-tensor'\]"),
        ({"calibration": []}, ValueError, "no calibration samples"),
        ({"calibration": [1.0]}, ValueError, "sample 0 holds no tensor"),
        ({"calibration": [np.ones(2), np.ones(3)]}, ValueError, r"sample 1 has shapes \[\[3\]\], not \[\[2\]\]"),
        ({"calibration": [np.ones(2)], "quantize": "int8"}, CompileError, r"^calibration\.npz: error"),
    ],
)
def test_a_wrong_call_is_explained(arguments, kind, message):
    with pytest.raises(kind, match=message):
        compile("sum.rir", target=INTEGER, **arguments)


def test_a_missing_library_is_named_by_its_package(rewrite, monkeypatch, tmp_path):
    needing_another = tmp_path / "rewrite"
    needing_another.write_bytes(rewrite.program.read_bytes().replace(b"libz.so.1\0", b"libz.so.7\0"))
    needing_another.chmod(0o755)
    monkeypatch.setenv("REWRITE", str(needing_another))
    with pytest.raises(CompileError, match=r"(?s)libz\.so\.7.*apt-get install zlib1g"):
        compile("sum.rir", target="host")


def test_a_missing_program_is_named(monkeypatch):
    monkeypatch.setenv("REWRITE", "./absent")
    with pytest.raises(CompileError, match="absent can't be run"):
        compile("sum.rir", target="host")


def test_a_module_and_its_export_give_pytorchs_answer(evaluate):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()).eval()
    images = [torch.randn(1, 3, 8, 8, requires_grad=True) for _ in range(4)]
    how = {"target": INTEGER, "quantize": "int8", "calibration": images}

    program = compile(module, images[0], **how)
    assert program.data == compile(torch.export.export(module, (images[0],)), **how).data
    program.save("conv.pte")
    (result,) = evaluate("conv.pte", {"arr_0": images[1].detach().numpy()})
    np.testing.assert_allclose(result, module(images[1]).detach(), atol=0.05)
    with pytest.raises(TypeError, match="needs example_inputs"):
        compile(module, **how)
