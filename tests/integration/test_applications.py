"""Programs with state, several methods and control flow, in ExecuTorch's own runtime and against NumPy."""

import json

import numpy as np
import pytest

import rewrite as package

RNG = np.random.default_rng(0)
W, V = (RNG.normal(0, 0.3, (8, 8)).astype(np.float32) for _ in range(2))
QUANTIZE = ("--quantize", "int8", "--calibration", "samples.npz")


def text(array):
    return f"f32{list(array.shape)}{{{', '.join(map(str, array.flat))}}}"


def snr_db(got, wanted):
    return 10 * np.log10(np.sum(np.square(wanted)) / np.sum(np.square(np.subtract(got, wanted))))


def normal(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.fixture
def build(rewrite, tmp_path, load_pte):
    """`build(graph, target, *options)` gives the loaded program and its report; a dict of graphs gives methods."""

    def compile_and_load(graphs, target, *options):
        named = graphs if isinstance(graphs, dict) else {"forward": graphs}
        for name, graph in named.items():
            (tmp_path / f"{name}.rir").write_text(graph)
        models = [f"{name}={name}.rir" for name in named]
        rewrite("compile", *models, "-t", target, "-o", "p.pte", "--artifacts", "kept", "--report", "r.json", *options)
        return load_pte(tmp_path / "p.pte", tmp_path / "kept"), json.loads((tmp_path / "r.json").read_text())

    return compile_and_load


RECURRENT = f"""(x: f32[1,8], h: f32[1,8] = {{0.25}})
  new = tanh(add(aten.linear(x, {text(W)}), aten.linear(h, {text(V * 0.7)})))
-> new, h = new"""


def recurrent(xs):
    h, results = np.full((1, 8), 0.25), []
    for x in xs:
        results.append(h := np.tanh(x @ W.T + h @ V.T * 0.7))
    return results


def test_state_stays_codes_over_many_calls_and_is_reset(build, evaluate, tmp_path):
    np.savez(tmp_path / "samples.npz", normal(64, 1, 8))
    program, report = build(RECURRENT, "ethos-u55-128", *QUANTIZE)
    reset = program.method("reset")
    xs = normal(200, 1, 8, seed=2)
    results = [program.run([x])[0] for x in xs]

    assert list(program.plans) == ["forward", "reset"]
    assert len(program.plan["non_const_buffer_sizes"]) == 2
    assert [(state["name"], state["dtype"]) for state in report["state"]] == [("h", "i8")]
    assert program.host_kernels() == {
        "quantized_decomposed::quantize_per_tensor": 1,
        "quantized_decomposed::dequantize_per_tensor": 1,
        "aten::copy_": 1,
    }
    assert snr_db(results[-50:], recurrent(xs)[-50:]) > 25
    np.testing.assert_array_equal(evaluate("p.pte", {"x": xs})[0], results)
    assert not np.array_equal(program.run([xs[0]])[0], results[0])
    reset.run([])
    np.testing.assert_array_equal(program.run([xs[0]])[0], results[0])


def test_state_that_pytorch_quantized_on_two_grids_gives_the_same_results(build, evaluate):
    graph = """(x: f32[1,8], h: f32[1,8] = {0.26})
      old = dequantize(quantize(h, 0.03, 5, -128, 127, i8), 0.03, 5)
      new = dequantize(quantize(add(dequantize(quantize(x, 0.02, 0, -128, 127, i8), 0.02, 0), old),
                                0.07, -3, -128, 127, i8), 0.07, -3)
    -> new, h = new"""
    program, report = build(graph, "TOSA-1.0+INT")
    xs = normal(6, 1, 8) / 3
    assert report["state"][0]["quantization"] == {"dtype": "i8", "scale": 0.03, "zero_point": 5}
    np.testing.assert_allclose([program.run([x])[0] for x in xs], evaluate("forward.rir", {"x": xs})[0], atol=0.071)


CACHED = f"""(x: f32[1,8], at: i64[1], keys: f32[256,8] = {{0}})
  all = aten.index_put(keys, [at], aten.linear(x, {text(W)}))
-> aten.mm(all, aten.t(x)), keys = all"""


@pytest.mark.parametrize(
    ("target", "options", "delegates"),
    [("host", (), 0), ("TOSA-1.0+FP", (), 1), ("ethos-u85-256", QUANTIZE, 1), ("ethos-u55-128", QUANTIZE, 2)],
)
def test_a_step_writes_only_its_row_of_a_cache(build, evaluate, tmp_path, target, options, delegates):
    xs, positions = normal(24, 1, 8), np.arange(24).reshape(24, 1)
    np.savez(tmp_path / "samples.npz", xs, positions)
    program, report = build(CACHED, target, *options)
    results = [program.run([x, at])[0] for x, at in zip(xs, positions, strict=True)]

    keys = np.pad(xs[:, 0] @ W.T, ((0, 232), (0, 0)))
    assert snr_db(results[-1], keys @ xs[-1].T) > (25 if options else 100)
    assert len(report["delegates"]) == delegates
    assert program.host_kernels()["aten::index_put_"] == 1
    assert "aten::copy_" not in program.host_kernels()
    assert "aten::index_put_" in report["kernels"]
    np.testing.assert_allclose(evaluate("p.pte", {"x": xs, "at": positions})[0], results, atol=1e-5)


METHODS = {
    "encode": f"(x: f32[1,8], memory: f32[1,8] = {{0.5}}) m = aten.linear(x, {text(W)}) -> m, memory = m",
    "decode": f"""(y: f32[1,8], total: f32[1,8] = {{0}}, memory: f32[1,8] = {{0.5}})
      z = add(aten.linear(y, {text(W)}), memory)
    -> add(z, total), total = z""",
}


@pytest.mark.parametrize("target", ["host", "ethos-u55-128"])
def test_methods_share_state_by_name(build, rewrite, tmp_path, target):
    np.savez(tmp_path / "samples.npz", normal(64, 1, 8))
    encode, report = build(METHODS, target, *(QUANTIZE if target != "host" else ()))
    decode, reset = encode.method("decode"), encode.method("reset")
    x, y = normal(2, 1, 8, seed=3) / 2
    fresh = decode.run([y])[0]
    encode.run([x])
    result = decode.run([y])[0]

    assert snr_db(fresh, y @ W.T + 0.5) > 22
    assert snr_db(result, 2 * y @ W.T + 0.5 + x @ W.T) > 22
    assert report["state"][0] == report["further_methods"][0]["state"][1]
    assert report["state"][0]["dtype"] == ("f32" if target == "host" else "i8")
    reset.run([])
    np.testing.assert_array_equal(decode.run([y])[0], fresh)

    for method, given in (("decode", y), ("encode", x), ("decode", y)):
        np.savez(tmp_path / "x.npz", given)
        rewrite("run", "p.pte", "--method", method, "--state", "s.npz", "-i", "x.npz", "-o", "y.npz")
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["arr_0"], result, atol=1e-6)
    assert (tmp_path / "p.pte").read_bytes().count(W.tobytes()) + (tmp_path / "p.pte").read_bytes().count(
        W.T.tobytes()
    ) == (1 if target == "host" else 0)


def test_one_budget_holds_for_all_methods(build, rewrite, tmp_path):
    graphs = {"small": "(x: f32[8]) -> neg(x)", "large": "(x: f32[1024]) -> neg(x)"}
    assert build(graphs, "host")[1]["memory"]["arena_bytes"] == 8192
    failed = rewrite("compile", "a=small.rir", "b=large.rir", "-t", "host", "-o", "p.pte", "--sram", "4K", status=1)
    assert "--sram 8K" in failed.stderr


@pytest.mark.parametrize(
    ("operands", "status", "message"),
    [
        (["a=a.rir", "b.rir"], 2, "needs the name of its method"),
        (["a=a.rir", "a=b.rir"], 2, "two methods are named `a`"),
        (["a=a.rir", "b=b.rir"], 1, "`s` is f32[3] in `b`, but f32[2] in `a`"),
        (["a=a.rir", "c=c.rir"], 1, "`s` starts with other contents in `c` than in `a`"),
        (["a=a.rir", "--quantize", "int8", "--calibration", "b=x.npz"], 2, "is for the method `b`"),
        (["a.rir", "--size", "batch=2"], 1, "no symbolic size `batch`"),
    ],
)
def test_methods_that_do_not_go_together_are_refused(rewrite, tmp_path, operands, status, message):
    for name, state in {"a": "f32[2] = {0}", "b": "f32[3] = {0}", "c": "f32[2] = {1}"}.items():
        (tmp_path / f"{name}.rir").write_text(f"(s: {state}) -> s, s = neg(s)")
    assert message in rewrite("compile", *operands, "-t", "host", "-o", "p.pte", status=status).stderr


def test_python_compiles_and_calls_methods(rewrite, tmp_path, monkeypatch):
    monkeypatch.setenv("REWRITE", str(rewrite.program))
    for name, graph in METHODS.items():
        (tmp_path / f"{name}.rir").write_text(graph)
    program = package.compile(
        {name: tmp_path / f"{name}.rir" for name in METHODS},
        target="TOSA-1.0+INT",
        quantize="int8",
        calibration={name: [normal(32, 8)] for name in METHODS},
    )
    x, y = normal(2, 1, 8, seed=3) / 2
    program.run(x, method="encode", state=tmp_path / "state.npz")
    assert snr_db(program.run(y, method="decode", state=tmp_path / "state.npz"), (x + y) @ W.T) > 22


GATED = f"""(x: f32[4,8])
-> flow.cond(greater(mean(x, [0,1]), f32[]{{0}}),
             {{ (x: f32[4,8], w: f32[8,8]) -> aten.relu(aten.linear(x, w)) }},
             {{ (x: f32[4,8], w: f32[8,8]) -> tanh(aten.linear(x, {text(V)})) }}, [x, {text(W)}])"""


def gated(x):
    return np.maximum(x @ W.T, 0) if x.mean() > 0 else np.tanh(x @ V.T)


# The body swaps what it carries, and holds a branch.
SHRINKING = f"""(x: f32[4,8])
  a, b = flow.while(
    {{ (a: f32[4,8], b: f32[4,8]) -> greater(amax(abs(a), [0,1]), f32[]{{0.0001}}) }},
    {{ (a: f32[4,8], b: f32[4,8])
       c = flow.cond(greater(mean(b, [0,1]), f32[]{{0}}),
                     {{ (b: f32[4,8]) -> aten.linear(b, {text(W / 4)}) }},
                     {{ (b: f32[4,8]) -> mul(b, f32[]{{0.5}}) }}, [b])
     -> c, a }}, [x, neg(x)])
-> mul(add(a, b), f32[]{{1000}})"""


def shrinking(x):
    a, b = x, -x
    while np.abs(a).max() > 1e-4:
        a, b = b @ W.T / 4 if b.mean() > 0 else b / 2, a
    return (a + b) * 1000


def scanning_graph(repeats):
    return f"""(x: f32[4,8])
      last, all = flow.scan({{ (h: f32[8], row: f32[8]) v = tanh(add(row, aten.linear(h, {text(V * 0.7)}))) -> v, v }},
                            [f32[8]{{0}}], [repeat(x, [{repeats},1])])
    -> add(all, last)"""


def scanning(repeats):
    def scan(x):
        rows = [np.zeros(8)]
        for row in np.tile(x, (repeats, 1)):
            rows.append(np.tanh(row + V @ rows[-1] * 0.7))
        return np.array(rows[1:]) + rows[-1]

    return scan


COUNTED = f"""(x: f32[4,8])
-> flow.while({{ (i: i64[], x: f32[4,8]) -> greater(i64[]{{3}}, i) }},
              {{ (i: i64[], x: f32[4,8]) -> add(i, i64[]{{1}}), tanh(aten.linear(x, {text(W)})) }},
              [i64[]{{0}}, x])[1]"""


def counted(x):
    return np.tanh(np.tanh(np.tanh(x @ W.T) @ W.T) @ W.T)


FLOWS = {
    "gated": (GATED, gated, True),
    "shrinking": (SHRINKING, shrinking, True),
    "long_scan": (scanning_graph(60), scanning(60), True),
    "short_scan": (scanning_graph(1), scanning(1), False),
    "counted": (COUNTED, counted, False),
}
BOTH_SIGNS = normal(16, 4, 8) + np.resize([0.5, -0.5], (16, 1, 1)).astype(np.float32)


@pytest.mark.parametrize("target", ["host", "TOSA-1.0+FP"])
@pytest.mark.parametrize("name", FLOWS)
def test_control_flow_in_float(build, rewrite, evaluate, name, target):
    graph, reference, jumps = FLOWS[name]
    program, report = build(graph, target)
    rewrite("opt", "forward.rir", "-o", "saved.rwb")
    rewrite("opt", "saved.rwb", "-o", "saved.rir")
    wanted = [reference(x) for x in BOTH_SIGNS[:2]]

    np.testing.assert_allclose([program.run([x])[0] for x in BOTH_SIGNS[:2]], wanted, atol=1e-5)
    for file in ("forward.rir", "saved.rir", "p.pte"):
        np.testing.assert_allclose(evaluate(file, {"x": BOTH_SIGNS[:2]})[0], wanted, atol=1e-5)
    assert ("JumpFalseCall" in json.dumps(program.plan)) == jumps
    assert report["host_ops"] == []


@pytest.mark.parametrize(("name", "target"), [("gated", "ethos-u85-256"), ("long_scan", "ethos-u55-128")])
def test_regions_are_calibrated_and_delegated(build, evaluate, tmp_path, name, target):
    graph, reference, _ = FLOWS[name]
    np.savez(tmp_path / "samples.npz", BOTH_SIGNS)
    program, report = build(graph, target, *QUANTIZE, "--require-full-delegation")
    results = [program.run([x])[0] for x in BOTH_SIGNS[:2]]

    measured = snr_db(results, [reference(x) for x in BOTH_SIGNS[:2]])
    assert measured > 25
    assert abs(report["snr_db"] - measured) < 6
    assert report["work"]["host"]["macs"] == 0
    np.testing.assert_array_equal(evaluate("p.pte", {"x": BOTH_SIGNS[:2]})[0], results)


def test_a_branch_that_no_sample_takes_is_named(build, tmp_path):
    np.savez(tmp_path / "samples.npz", np.abs(BOTH_SIGNS))
    _, report = build(GATED, "TOSA-1.0+INT", *QUANTIZE)
    assert any("no calibration sample takes" in warning for warning in report["warnings"])
