"""Each limit of the Ethos-U descriptors, from both sides, against Vela."""

import faulthandler
import multiprocessing
import re

import numpy as np
import pytest
from ethosu.vela import vela

from ethos_limits import COMPILED, CRASHED, LIMITS, REFUSED
from harness.tosa import Tosa

ACCELERATORS = {"ethos-u55": "ethos-u55-128", "ethos-u85": "ethos-u85-256"}
each_limit = pytest.mark.parametrize("limit", LIMITS, ids=lambda limit: limit.name.replace(" ", "_"))


def run_vela_quietly(words):
    faulthandler.disable()  # A crash is one of the verdicts, so pytest's traceback would only alarm.
    vela.main(words)


def vela_verdict(path, chip):
    """Vela runs in a fork of this process: starting it takes longer than most of these graphs do, and it may crash."""
    flags = [f"--accelerator-config={ACCELERATORS[chip]}", "--output-format=raw", f"--output-dir={path.parent}"]
    child = multiprocessing.get_context("fork").Process(target=run_vela_quietly, args=([*flags, str(path)],))
    child.start()
    child.join()
    if child.exitcode < 0:
        return CRASHED
    return COMPILED if path.with_name(f"{path.stem}_vela.npz").exists() else REFUSED


def ops_of(path):
    return Tosa(path.read_bytes()).ops


@pytest.fixture
def as_it_is(rewrite, tmp_path):
    def write(text):
        (tmp_path / "plain.rir").write_text(text)
        rewrite("opt", "plain.rir", "-o", "plain.tosa")
        return tmp_path / "plain.tosa"

    return write


@pytest.fixture
def compile_for(rewrite, tmp_path):
    """Compiles for a chip, short of calling Vela, and gives the summary."""

    def compile_text(chip, text, output, *flags):
        (tmp_path / "chip.target").write_text(f'target "chip" extends "{chip}": payload tosa')
        (tmp_path / "model.rir").write_text(text)
        return rewrite("compile", "model.rir", "--target", "chip.target", "-o", output, *flags).stdout

    return compile_text


def random_input(kind, rng):
    """32-bit values leave room for their sums and products."""
    most = 128 if kind.dtype == np.int8 else 2**15 if kind.dtype == np.int16 else 2**13
    return rng.integers(-most, most, kind.shape).astype(kind.dtype)


@each_limit
def test_inside_a_limit_the_op_is_kept_and_vela_takes_it(limit, as_it_is, compile_for, tmp_path):
    compile_for(limit.chip, limit.inside, "model.tosa")
    compiled, given = ops_of(tmp_path / "model.tosa"), ops_of(as_it_is(limit.inside))
    assert not given - compiled
    assert set(compiled - given) <= {"RESHAPE", "CONST_SHAPE", "TRANSPOSE"}  # layout may move the axes around it
    assert vela_verdict(tmp_path / "model.tosa", limit.chip) == COMPILED


@each_limit
def test_what_vela_does_outside_a_limit(limit, as_it_is):
    assert vela_verdict(as_it_is(limit.outside), limit.chip) == limit.vela


@each_limit
def test_outside_a_limit_the_op_is_legalized_or_explained(limit, as_it_is, compile_for, evaluate, tmp_path):
    source = limit.source or limit.outside
    if limit.stays_on_host:
        summary = compile_for(limit.chip, source, "model.pte")
        assert "0 delegates" in summary
        assert re.search(rf"{re.escape(limit.reason)}.*ethos-u\.target:\d+", summary)
        return

    compile_for(limit.chip, source, "model.tosa")
    legal = Tosa((tmp_path / "model.tosa").read_bytes())
    assert legal.ops != ops_of(as_it_is(limit.outside))
    assert vela_verdict(tmp_path / "model.tosa", limit.chip) == COMPILED

    rng = np.random.default_rng(0)
    inputs = [random_input(kind, rng) for kind in legal.inputs]
    (expected,) = evaluate("model.rir", {f"arr_{i}": array for i, array in enumerate(inputs)})
    (got,) = legal.run(inputs)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert np.abs(got.astype(np.int64) - expected).max() <= (1 if "quantize(" in source else 0)


def test_every_limit_is_tested(project):
    text = (project / "targets/descriptors/ethos-u.target").read_text()
    reasons = re.findall(r'^  limit .*?"([^"]*Ethos-U[^"]*)"', text, re.MULTILINE | re.DOTALL)
    assert len(reasons) == text.count("\n  limit ")
    assert not [reason for reason in reasons if not any(limit.reason in reason for limit in LIMITS)]


@pytest.mark.parametrize(
    ("graph", "stays"),
    [
        ("(x: i8[1,64,32,32]) -> clamp(view(x, [1,32,64,32]), 0, 9)", False),
        ("(x: i8[1,64,32,33]) -> clamp(view(x, [1,32,64,33]), 0, 9)", True),
        ("(x: i8[1,64,32,33]) -> clamp(view(x, [1,64,33,32]), 0, 9)", False),
        ("(x: i8[64,32,33]) -> clamp(view(x, [32,64,33]), 0, 9)", False),
        ("(x: i8[1,64,32,33]) -> view(clamp(x, 0, 9), [1,32,64,33])", False),
    ],
)
def test_only_a_large_view_of_an_inputs_channels_stays_on_the_host(graph, stays, compile_for, tmp_path):
    summary = compile_for("ethos-u55", graph, "model.pte")
    assert ("regroups the channels" in summary, "-O2 would delegate it" in summary) == (stays, stays)
    compile_for("ethos-u55", graph, "model.tosa", "-O2")
    assert vela_verdict(tmp_path / "model.tosa", "ethos-u55") == COMPILED


@pytest.mark.parametrize(
    "graph",
    [
        "(p: bool[4,6], x: i8[4,6]) -> repeat(p, [2,1]), clamp(x, 0, 9)",
        "(p: bool[4,6], x: i8[4,6]) -> bit_xor(bit_not(p), greater(x, i8[6]{-50, 0, 1, 2, 3, 90}))",
        "(p: bool[4,6], x: i8[4,6]) -> where(permute(view(p, [6,4]), [1,0]), x, i8[]{-3}), amax(p, [1])",
    ],
)
def test_o2_leaves_only_the_casts_of_bool_on_the_host(graph, compile_for, evaluate, load_pte, tmp_path):
    assert "-O2 would delegate it" in compile_for("ethos-u55", graph, "model.pte")
    assert "only to convert at the edges" in compile_for("ethos-u55", graph, "model.pte", "-O2", "--artifacts", "kept")
    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    assert len(program.backend_ids) == 1
    assert set(program.host_kernels()) <= {"aten::_to_copy", "dim_order_ops::_to_dim_order_copy"}
    assert vela_verdict(tmp_path / "kept/delegate_0.tosa", "ethos-u55") == COMPILED

    rng = np.random.default_rng(0)
    inputs = {"p": rng.random((4, 6)) < 0.3, "x": rng.integers(-128, 128, (4, 6), np.int8)}
    for got, expected in zip(program.run(list(inputs.values())), evaluate("model.rir", inputs), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
