"""The Python package. The cases that export a model run only where PyTorch is installed."""

import json
import pickle
import resource
import shutil
import struct
import tempfile

import numpy as np
import pytest

from rewrite import CompileError, CompileWarning, Origin, compile, opt, read_graph, run

SUM = "(x: f32[2,3], y: f32[3]) -> add(tanh(x), y)"
INTEGER = "TOSA-1.0+INT"
GATE = "op demo.soft_gate(x: tensor, sharpness: float = 1.0) = x * sigmoid(x * sharpness)\n"

pytestmark = pytest.mark.filterwarnings("error::rewrite.CompileWarning")


@pytest.fixture(autouse=True)
def _use_the_built_program(rewrite, monkeypatch, tmp_path):
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.rir").write_text(SUM)


@pytest.fixture
def samples():
    random = np.random.default_rng(0)
    return [(random.normal(size=(2, 3)).astype("f4"), random.normal(size=3).astype("f4")) for _ in range(4)]


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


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


def test_a_module_and_its_export_give_pytorchs_answer(evaluate, torch):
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


# Running


def assert_is_recorded_answer(result, path, tolerance):
    expected = np.load(path)["arr_0"]
    np.testing.assert_allclose(result, expected, atol=tolerance * np.abs(expected).max())


def arrays_in(path):
    with np.load(path) as archive:
        return list(archive.values())


@pytest.mark.parametrize("target", ["host", "TOSA-1.0+FP", INTEGER, "ethos-u55", "ethos-u85", "vgf", "exynos-e9955"])
def test_a_program_for_any_target_gives_pytorchs_answer(project, target):
    tutorial = project / "examples/tutorial"
    inputs = arrays_in(tutorial / "pooled.npz")
    is_integer = target == INTEGER or target.startswith("ethos")
    how = {"quantize": "int8", "calibration": [inputs]} if is_integer else {}
    program = compile(tutorial / "pooled.pt2", target=target, **how)
    assert bool(program.report["delegates"]) == (target != "host")
    result = pickle.loads(pickle.dumps(program)).run(*inputs)
    assert_is_recorded_answer(result, tutorial / "pooled_expected.npz", 0.03 if is_integer else 1e-3)


@pytest.mark.parametrize("options", [["--artifacts", "kept"], ["--artifacts=kept"]])
def test_a_users_artifacts_serve_the_saved_file_and_the_program_outlives_them(samples, options):
    program = compile("sum.rir", target="vgf", options=options)
    program.save("sum.pte")
    x, y = samples[0]
    np.testing.assert_allclose(run("sum.pte", x, y, options=options), np.tanh(x) + y, atol=1e-5)
    shutil.rmtree("kept")
    np.testing.assert_allclose(program.run(x, y), np.tanh(x) + y, atol=1e-5)
    with pytest.raises(CompileError, match="--artifacts"):
        run("sum.pte", x, y)


def test_own_ops_run_from_another_directory(monkeypatch, tmp_path):
    (tmp_path / "square.rules").write_text("op square(x: tensor) = x * x\n")
    (tmp_path / "own.rules").write_text('import "square.rules"\n')
    (tmp_path / "chip.target").write_text(
        'target "chip":\n  vocabulary core\n  accepts square, twice\n\nop twice(x: tensor) = x + x\n'
    )
    (tmp_path / "own.rir").write_text("(x: f32[3]) -> twice(square(x))")
    options = ["--rules", "own.rules"]
    program = compile("own.rir", target="chip.target", options=options)
    program.save("own.pte")
    x = np.float32([1, 2, 3])
    assert run("own.pte", x, options=[*options, "--target", "chip.target"]).tolist() == [2, 8, 18]
    with pytest.raises(CompileError, match="there is no op"):
        run("own.pte", x)
    monkeypatch.chdir(tmp_path.parent)
    assert program.run(x).tolist() == [2, 8, 18]


def test_a_model_with_a_custom_op_is_calibrated_and_run(project, tmp_path):
    tutorial = project / "examples/tutorial"
    (tmp_path / "gate.rules").write_text(GATE)
    (x,) = arrays_in(tutorial / "gated.npz")
    options = ["--rules=gate.rules"]
    assert_is_recorded_answer(run(tutorial / "gated.pt2", x, options=options), tutorial / "gated_expected.npz", 1e-5)
    batches = [(np.concatenate([x, x / 2]), np.arange(2))]
    program = compile(tutorial / "gated.pt2", target=INTEGER, quantize="int8", calibration=batches, options=options)
    assert_is_recorded_answer(program.run(x), tutorial / "gated_expected.npz", 0.03)


def test_a_program_with_integer_ports_takes_and_returns_codes(samples):
    program = compile("sum.rir", target="ethos-u55", quantize="int8", calibration=samples, options=["--io", "int8"])
    *given, returned = (port["quantization"] for port in program.report["inputs"] + program.report["outputs"])
    codes = [
        np.clip(np.round(array / port["scale"]) + port["zero_point"], -128, 127).astype("i1")
        for array, port in zip(samples[0], given, strict=True)
    ]
    result = program.run(*codes)
    x, y = samples[0]
    assert result.dtype == np.int8
    np.testing.assert_allclose(
        (result.astype(int) - returned["zero_point"]) * returned["scale"], np.tanh(x) + y, atol=0.05
    )
    with pytest.raises(CompileError, match=r"^inputs\.npz: error: .* holds f32 .* takes i8"):
        program.run(x, y)


def test_each_run_starts_from_the_saved_state(tmp_path):
    (tmp_path / "total.rir").write_text(
        "(total: f32[2] = {10.0}, x: f32[2])\n  new = add(total, x)\n-> new, total = new"
    )
    program = compile("total.rir", target="host")
    assert [program.run(np.float32([1, 2])).tolist() for _ in range(2)] == [[11, 12], [11, 12]]


def test_a_model_may_take_nothing_and_return_bfloat16_scalars(tmp_path):
    (tmp_path / "fixed.rir").write_text("() -> bf16[]{-1.5}, i64[1]{3}")
    number, count = run("fixed.rir")
    assert (number.dtype, number.shape, number, count.tolist()) == (np.float32, (), -1.5, [3])


def test_a_wrong_run_is_explained(samples):
    x, y = samples[0]
    with pytest.raises(CompileError, match=r"(?s)has 2 inputs.*note: the model takes"):
        compile("sum.rir", target="vgf").run(x)
    with pytest.raises(CompileError, match=r"^absent\.pte: error"):
        run("absent.pte", x, y)
    with pytest.raises(ValueError, match="--artefacts"):
        run("sum.rir", x, y, options=["--artefacts", "kept"])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_nested_tensors_give_pytorchs_several_results(torch, dtype):
    class Model(torch.nn.Module):
        def forward(self, pair, scale, named):
            return pair[0] * scale + pair[1], {"largest": named["x"].argmax(1)}

    a, b, x = torch.randn(3, 2, 5, dtype=getattr(torch, dtype))
    inputs = ([a, b], 2, {"x": x})
    total, largest = compile(Model(), inputs, target="host").run(*inputs)
    expected_total, expected = Model()(*inputs)
    assert total.dtype == np.float32
    np.testing.assert_array_equal(total, expected_total.float())
    np.testing.assert_array_equal(largest, expected["largest"])


# Calibrating on batches


def quantized(calibration, model="sum.rir"):
    return compile(model, target=INTEGER, quantize="int8", calibration=calibration)


def assert_calibrates_like(batches, model, *expected):
    """The report's errors are measured on the samples, so they tell apart even data with the same ranges."""
    np.savez("expected.npz", *expected)
    assert quantized(batches, model) == quantized("expected.npz", model)


@pytest.fixture
def rows():
    """Ten examples whose ranges grow, so that each has its effect on the scales."""
    return (np.random.default_rng(0).normal(size=(10, 3)) * np.arange(1, 11)[:, None]).astype("f4")


def in_batches(size, *columns):
    return [tuple(column[i : i + size] for column in columns) for i in range(0, len(columns[0]), size)]


@pytest.mark.parametrize("given", [1, 3, 4, 16])
@pytest.mark.parametrize("exported", [1, 4, 25])
def test_batches_are_regrouped_and_the_last_sample_is_filled_from_the_start(rows, tmp_path, given, exported):
    (tmp_path / "one.rir").write_text(f"(x: f32[{exported},3]) -> mul(x, x)")
    expected = [[rows[(start + i) % 10] for i in range(exported)] for start in range(0, 10, exported)]
    assert_calibrates_like(in_batches(given, rows, np.arange(10)), "one.rir", np.array(expected))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda x, y, labels: [x, y, labels, ["a name"] * len(x)],
        lambda x, y, labels: ((x, y), {"boxes": x * 9, "labels": labels}),
        lambda x, y, labels: (x, y, x * 9),
        lambda x, y, labels: (labels, x, y),
        lambda x, y, labels: {"label": labels, "first": x, "second": y},
        lambda x, y, labels: {"target": x * 9, "odd name": y, "x": x},
        lambda x, y, labels: {"target": x * 9, "x": x, "second": y},
        lambda x, y, labels: {"odd name": y, "x": x},
    ],
)
def test_inputs_are_told_from_labels(rows, tmp_path, arrange):
    (tmp_path / "two.rir").write_text(
        '(x: f32[2,3], seen: f32[2,3] = {0.5}, y "odd name": f32[2,3]) -> add(mul(x, seen), y), seen = x'
    )
    batches = [arrange(*batch) for batch in in_batches(3, rows, rows / 7, np.arange(10.0))]
    assert_calibrates_like(batches, "two.rir", rows.reshape(5, 2, 3), rows.reshape(5, 2, 3) / 7)


def test_examples_without_a_batch_axis_are_grouped(rows, tmp_path):
    (tmp_path / "one.rir").write_text("(x: f32[2,3]) -> mul(x, x)")
    for examples in (rows, [(row, 7) for row in rows], [{"label": np.array(7), "row": row} for row in rows]):
        assert_calibrates_like(examples, "one.rir", rows.reshape(5, 2, 3))


def test_an_input_for_the_whole_batch_goes_with_each_part_of_it(rows):
    batches = [(rows[:6], rows[0]), (rows[6:], rows[9])]
    assert_calibrates_like(batches, "sum.rir", rows.reshape(5, 2, 3), rows[[0, 0, 0, 9, 9]])


@pytest.mark.parametrize(
    ("inputs", "shapes", "message"),
    [
        (
            "x: f32[1,3]",
            {"a": (4, 3), "b": (4, 3)},
            r"is ambiguous: it holds \(a: float64\[4, 3\], b: .*\(x: f32\[1, 3\]\)",
        ),
        ("x: f32[1,3]", {"a": (4, 5), "b": (4,)}, r"sample 0 doesn't fit: it holds \(a: float64\[4, 5\]"),
        ("x: f32[1,3]", {"x": (4, 5)}, r"shape \[4, 5\] for the input `x: f32\[1, 3\]`; only the first axis"),
        ("x: f32[]", {"x": (4,)}, r"shape \[4\] for the input `x: f32\[\]`"),
        ("x: f32[1,3]", {"x": (0, 3)}, "no calibration samples"),
        ("x: f32[1,3], y: f32[1,3]", {"x": (4, 3), "y": (5, 3)}, "sample 0 holds batches of different sizes"),
        ("x: f32[1,3], y: f32[2,3]", {"x": (4, 3), "y": (4, 3)}, "no batch size in common"),
    ],
)
def test_batches_that_cant_be_used_are_explained(tmp_path, inputs, shapes, message):
    (tmp_path / "model.rir").write_text(f"({inputs}) -> tanh(x)")
    with pytest.raises(ValueError, match=message):
        quantized([{key: np.ones(shape) for key, shape in shapes.items()}], "model.rir")


def test_a_first_item_that_may_be_labels_or_one_example_is_not_guessed_at(rows, tmp_path):
    (tmp_path / "one.rir").write_text("(x: f32[1,3]) -> tanh(x)")
    with pytest.raises(ValueError, match="sample 0 is ambiguous"):
        quantized(in_batches(3, np.arange(10.0), rows), "one.rir")


def test_a_data_loader_calibrates_a_module_and_its_file(torch):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU()).eval()
    images, labels = torch.randn(11, 3, 8, 8), torch.arange(11)
    pairs = torch.utils.data.TensorDataset(images, labels)
    named = torch.utils.data.StackDataset(label=labels, image=images)
    torch.export.save(torch.export.export(module, (images[:1],)), "conv.pt2")

    loader = torch.utils.data.DataLoader(pairs, batch_size=4)
    program = compile(module, images[:1], target=INTEGER, quantize="int8", calibration=loader)
    np.testing.assert_allclose(program.run(images[10:]), module(images[10:]).detach(), atol=0.05)
    for calibration in (images.split(1), pairs, loader, torch.utils.data.DataLoader(named, batch_size=5)):
        assert quantized(calibration, "conv.pt2").data == program.data


# Saving the report


def test_a_saved_report_is_the_commands(rewrite, tmp_path):
    rewrite("compile", "sum.rir", "--target", "TOSA-1.0+FP", "-o", "model.pte", "--report", "expected.html")
    program = compile("sum.rir", target="TOSA-1.0+FP")
    (tmp_path / "sum.rir").unlink()
    program.save_report("saved.html")
    program.save_report(tmp_path / "saved.json")
    assert (tmp_path / "saved.html").read_bytes() == (tmp_path / "expected.html").read_bytes()
    assert json.loads((tmp_path / "saved.json").read_text()) == program.report
    with pytest.raises(ValueError, match=r"must end in \.json or \.html"):
        program.save_report("saved.txt")
    assert not (tmp_path / "saved.txt").exists()


def test_the_page_does_not_name_the_temporary_folder(torch, monkeypatch, tmp_path):
    (tmp_path / "R&D's scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "R&D's scratch"))
    compile(torch.nn.ReLU(), torch.ones(2), target="host").save_report("saved.html")
    page = (tmp_path / "saved.html").read_text()
    assert "model.pt2" in page
    assert "s scratch" not in page


# Reading graphs


@pytest.fixture
def first_version(project):
    return project / "tests/fixtures/version_1/program.rwb"


def test_the_first_version_is_read_as_its_text_says(first_version):
    graph = read_graph(first_version)
    x, _, count = graph.inputs
    topk, call, constant, clamp, fill, empty, add = graph.nodes
    assert [(each.name, each.dtype, each.shape) for each in graph.inputs] == [
        ("x", "f32", (2, 3)),
        ('odd "name"', "i64", ()),
        ("count", "i32", (1,)),
    ]
    assert [node.op for node in graph.nodes] == ["topk", "delegate", "const", "clamp", "fill", "const", "add"]
    assert topk.arguments == {"x": x, "count": 2, "axis": 1, "largest": False}
    assert [(each.number, each.dtype, each.shape) for each in topk.results] == [(3, "f32", (2, 2)), (4, "i64", (2, 2))]
    assert (topk.origin, call.origin) == (Origin("aten.topk", "topk", "head", "net.py:3"), None)
    assert call.arguments == {"index": 0, "inputs": [topk.results[0]]}
    np.testing.assert_array_equal(clamp.arguments["x"].constant, np.float32([-np.inf, 1e-7]), strict=True)
    assert (clamp.arguments["x"], clamp.arguments["min"]) == (constant.results[0], None)
    assert repr(clamp.arguments["max"]) == "-0.0"
    assert repr(fill.arguments) == "{'shape': [2, 0], 'value': True, 'dtype': 'bool'}"
    assert graph.outputs == (*call.results, topk.results[1], *clamp.results, *fill.results, *empty.results)
    assert (graph.state[count].tolist(), graph.updates) == ([7], {count: add.results[0]})
    (delegate,) = graph.delegates
    assert (delegate.backend, [node.op for node in delegate.graph.nodes]) == ("TOSABackend", ["tosa.reshape"])


def test_constants_of_every_dtype_keep_their_values(rewrite, tmp_path):
    dtypes = {"u8": "u1", "i8": "i1", "i16": "i2", "i32": "i4", "i48": "i8", "i64": "i8"}
    dtypes |= {"f16": "f2", "bf16": "f4", "f32": "f4", "f64": "f8"}
    constants = ", ".join(f"{name}[2,1]{{3, 100}}" for name in dtypes)
    (tmp_path / "all.rir").write_text(f"() -> bool[2]{{false, true}}, {constants}")
    rewrite("opt", "all.rir", "-o", "all.rwb")
    flags, *numbers = read_graph("all.rwb").outputs
    np.testing.assert_array_equal(flags.constant, np.array([False, True]), strict=True)
    for value, (name, stored) in zip(numbers, dtypes.items(), strict=True):
        assert value.dtype == name
        np.testing.assert_array_equal(value.constant, np.array([[3], [100]], stored), strict=True)


def test_a_compiled_graph_has_its_payloads_and_rules(rewrite, tmp_path):
    rewrite("compile", "sum.rir", "--target", "TOSA-1.0+FP", "-o", "sum.rwb", "--artifacts", "kept")
    (delegate,) = read_graph("sum.rwb").delegates
    assert delegate.payload == (tmp_path / "kept/delegate_0.tosa").read_bytes()
    assert delegate.compile_specs["tosa_spec"] == "TOSA-1.0+FP"
    assert next(node for node in delegate.graph.nodes if node.op == "tosa.tanh").rule


def test_a_delegates_graph_holds_enough_to_give_pytorchs_answer(torch, tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(5, 4), torch.nn.Tanh(), torch.nn.Linear(4, 2)).eval()
    x = torch.randn(3, 5)
    (tmp_path / "chip.target").write_text('target "chip":\n  vocabulary core\n  accepts linear, tanh\n')
    compile(module, x, target="chip.target", options=["--artifacts", "kept"])

    graph = read_graph("kept/delegate_0.rwb")
    values = {graph.inputs[0]: x.numpy()}
    kernels = {"linear": lambda x, weight, bias: x @ weight.T + bias, "tanh": lambda x: np.tanh(x)}
    for node in graph.nodes:
        (result,) = node.results
        arguments = {name: values[value] for name, value in node.arguments.items()}
        values[result] = result.constant if node.op == "const" else kernels[node.op](**arguments)
    np.testing.assert_allclose(values[graph.outputs[0]], module(x).detach(), atol=1e-6)
    assert [node.origin.module for node in graph.nodes if node.op != "const"] == ["0", "1", "2"]


def test_a_region_is_a_graph(rewrite, tmp_path):
    (tmp_path / "if.rir").write_text(
        "(p: bool[], x: f32[2]) -> flow.cond(p, { (x: f32[2]) -> neg(x) }, { (x: f32[2]) -> abs(x) }, [x])"
    )
    rewrite("opt", "if.rir", "-o", "if.rwb")
    (node,) = read_graph("if.rwb").nodes
    assert [node.arguments[name].nodes[0].op for name in ("then", "otherwise")] == ["neg", "abs"]


def test_a_newer_version_and_another_format_are_named(first_version, tmp_path):
    content = bytearray(first_version.read_bytes())
    root = 4 + struct.unpack_from("<I", content, 4)[0]
    vtable = root - struct.unpack_from("<i", content, root)[0]
    content[root + struct.unpack_from("<H", content, vtable + 4)[0]] = 3
    (tmp_path / "newer.rwb").write_bytes(content)
    with pytest.raises(ValueError, match=r"^newer\.rwb: this is \.rwb format version 3, .* up to version 2$"):
        read_graph("newer.rwb")
    with pytest.raises(ValueError, match=r"^sum\.rir: this is not an \.rwb file$"):
        read_graph("sum.rir")


def test_damage_anywhere_is_either_harmless_or_reported(first_version, tmp_path):
    def is_refused(content):
        (tmp_path / "bad.rwb").write_bytes(content)
        try:
            read_graph("bad.rwb")
        except ValueError as error:
            assert str(error).startswith("bad.rwb: ")
            return True
        return False

    whole = first_version.read_bytes()
    assert all(is_refused(whole[:size]) for size in range(len(whole)))
    changed = [whole[:i] + bytes([whole[i] ^ bits]) + whole[i + 1 :] for i in range(len(whole)) for bits in (4, 255)]
    assert sum(map(is_refused, changed)) > len(changed) / 3


def test_opt_gives_the_model_back_to_pytorch(torch, tmp_path):
    (tmp_path / "my.rules").write_text("rule drop_double_negation: neg(neg(x)) => x")

    class Model(torch.nn.Module):
        def forward(self, x):
            return x.neg().neg().tanh()

    x = torch.randn(3)
    program = opt(Model(), x, options=["--rules", "my.rules"])
    assert [node.target for node in program.graph.nodes if node.op == "call_function"] == [torch.ops.aten.tanh.default]
    assert torch.equal(program.module()(x), x.tanh())
