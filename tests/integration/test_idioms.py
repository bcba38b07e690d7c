"""An idiom that a model spells out reaches a chip, a user's rule and the quantizer as the whole op would."""

import re

import numpy as np
import pytest

RMS_NORM = "mul(f32[16]{random 1}, div(x, sqrt(add(mean(pow(x, f32[]{2}), [1]), f32[]{1e-6}))))"
DISTANCE = "sub(x, mean(x, [1]))"
# For each op: a spelling of it, and the op itself.
IDIOMS = {
    "rms_norm": (RMS_NORM, "rms_norm(x, f32[16]{random 1}, 1, 1e-6)"),
    "layer_norm": (
        f"div({DISTANCE}, sqrt(add(mean(pow({DISTANCE}, f32[]{{2}}), [1]), f32[]{{1e-5}})))",
        "layer_norm(x, none, none, 1, 1e-5)",
    ),
    "gelu": ("mul(mul(x, f32[]{0.5}), add(erf(div(x, f32[]{1.4142135})), f32[]{1}))", "gelu(x)"),
    "silu": ("div(x, add(exp(neg(x)), f32[]{1}))", "silu(x)"),
    "softmax": ("div(exp(x), sum(exp(x), [1]))", "softmax(x, 1)"),
    "rotary": (
        "add(mul(x, f32[16]{random 1}), mul(concat([neg(slice(x, 1, 8, 16)), slice(x, 1, 0, 8)], 1), x))",
        "rotary(x, f32[16]{random 1}, x)",
    ),
    "attention": (
        "matmul(softmax(matmul(view(x, [2,3,16]), permute(view(x, [2,3,16]), [0,2,1])), 2), view(x, [2,3,16]))",
        "attention(view(x, [2,3,16]), view(x, [2,3,16]), view(x, [2,3,16]), none, 1.0)",
    ),
}
SAMPLES = np.random.default_rng(0).normal(size=(8, 6, 16)).astype(np.float32)


@pytest.fixture
def model(tmp_path):
    """`model(expression)` is the name of a file with that function of `x`."""

    def write(expression):
        (tmp_path / "model.rir").write_text(f"(x: f32[6,16]) -> {expression}")
        return "model.rir"

    return write


def ops_in(printed):
    return re.findall(r"= ([\w.]+)\(", printed.stdout)


@pytest.mark.parametrize("op", IDIOMS)
def test_a_chip_that_accepts_the_op_gets_it_whole(rewrite, evaluate, model, tmp_path, op):
    (tmp_path / "chip.target").write_text(
        f'version 2\ntarget "chip":\n  vocabulary core\n  payload graph\n  backend "Chip"\n  accepts {op}, view\n'
    )
    spelled = model(IDIOMS[op][0])
    assert set(ops_in(rewrite("opt", spelled, "--target", "chip.target"))) - {"view"} == {"delegate", op}
    rewrite("compile", spelled, "--target", "chip.target", "-o", "model.pte")
    inputs = {"x": SAMPLES[0]}
    np.testing.assert_allclose(evaluate("model.pte", inputs), evaluate(spelled, inputs), atol=1e-5)


@pytest.mark.parametrize("op", IDIOMS)
def test_a_spelling_is_quantized_as_well_as_the_op(rewrite, evaluate, model, tmp_path, op):
    np.savez(tmp_path / "samples.npz", x=SAMPLES)
    options = ["--target", "TOSA-1.0+INT+int16", "--quantize", "int8", "--calibration", "samples.npz"]
    results = []
    for expression in IDIOMS[op]:
        rewrite("opt", model(expression), *options, "--until", "quantize", "-o", "quantized.rwb")
        results.append(evaluate("quantized.rwb", {"x": SAMPLES[0]}))
    np.testing.assert_allclose(*results, atol=1e-5)


def test_other_chips_get_the_pieces_as_they_were_written(rewrite, model):
    printed = rewrite("opt", model(RMS_NORM), "--target", "TOSA-1.0+FP", "--until", "decompose")
    assert ops_in(printed)[-2:] == ["div", "mul"]


def test_a_rule_for_the_op_meets_its_spellings(rewrite, model, tmp_path):
    (tmp_path / "my.rules").write_text("version 2\nphase lower\nrule mine within 1e9: rms_norm(x, ...) => abs(x)")
    printed = rewrite("opt", model(RMS_NORM), "--target", "TOSA-1.0+FP", "--rules", "my.rules")
    assert set(ops_in(printed)) == {"delegate", "tosa.abs"}


@pytest.mark.parametrize(
    ("rules", "op", "expected"),
    [
        ("rule mine within 1e9: div(x, add(exp(_), _)) => abs(x)", "silu", ["abs"]),
        ("op silu(x: tensor) = abs(x)", "silu", ["neg", "exp", "add", "div"]),
        ("rule apart: softmax(...) => expand(result)", "softmax", ["amax", "sub", "exp", "sum", "reciprocal", "mul"]),
    ],
    ids=["for the pieces", "another op of that name", "that takes the op apart"],
)
def test_a_users_rules_have_their_way(rewrite, model, tmp_path, rules, op, expected):
    (tmp_path / "my.rules").write_text(rules)
    assert ops_in(rewrite("opt", model(IDIOMS[op][0]), "--rules", "my.rules")) == expected
