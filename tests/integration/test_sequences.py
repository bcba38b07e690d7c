"""The rules for attention and recurrent steps save cycles on Ethos-U, and change no result."""

import json

import numpy as np
import pytest

FEATURES = (
    "copies_shared_views, fuses_tables, streams_weights, slow_channel_extremes, slow_transposes, fuses_rescales, "
    "pools_lone_rescales, unrolls_long_strides"
)


def rounded(value, scale, zero=0):
    return f"dequantize(quantize({value}, {scale}, {zero}, -128, 127, i8), {scale}, {zero})"


def weight(shape, seed):
    return f"dequantize(i8{shape}{{random {seed}}}, 0.00137, 0)"


def attention():
    """Two heads on patches of an image, with queries, keys and values cut from one layer."""
    patches = f"conv({rounded('x', 0.0311, 3)}, {weight([64, 3, 4, 4], 1)}, none, [4,4], [0,0], [0,0], [1,1])"
    parts = [f"slice(joined, 2, {i}, {i + 64})" for i in (0, 64, 128)]
    queries, keys, values = (f"permute(view({part}, [48,2,32]), [1,0,2])" for part in parts)
    scaled = rounded(f"mul({queries}, {rounded('f32[]{0.42}', 0.00165, -128)})", 0.0089, 7)
    mixed = rounded(f"matmul({rounded('softmax(scores, 2)', 0.0039, -128)}, {values})", 0.0093)
    return (
        [1, 3, 24, 32],
        f"""
        tokens = permute(view({rounded(patches, 0.0213)}, [1,64,48]), [0,2,1])
        joined = {rounded(f"linear(tokens, {weight([192, 64], 2)})", 0.0171, -4)}
        scores = {rounded(f"matmul({scaled}, permute({keys}, [0,2,1]))", 0.0577, 2)}
        -> {rounded(f"add(tokens, view(permute({mixed}, [1,0,2]), [1,48,64]))", 0.0239)}""",
    )


def recurrent():
    """Seven steps with two gates, each with scales of its own, as PyTorch gives them."""
    lines = [f"steps = {rounded('x', 0.0311, 3)}", f"h0 = {rounded('f32[1,32]{random 3}', 0.0079)}"]
    for t in range(7):
        row = f"view(slice(steps, 1, {t}, {t + 1}), [1,16])"
        from_input = rounded(f"linear({row}, {weight([64, 16], 1)})", 0.0101 + 0.00073 * t, 3 - t)
        from_hidden = rounded(f"linear(h{t}, {weight([64, 32], 2)})", 0.0067)
        gate = rounded(f"sigmoid(slice(g{t}, 1, 0, 32))", 0.0039, -128)
        candidate = rounded(f"tanh(slice(g{t}, 1, 32, 64))", 0.0079)
        lines.append(f"g{t} = {rounded(f'add({from_input}, {from_hidden})', 0.0149)}")
        lines.append(f"h{t + 1} = {rounded(f'mul({gate}, {candidate})', 0.0053)}")
    return [1, 7, 16], "\n".join([*lines, "-> " + ", ".join(f"h{t}" for t in (2, 5, 7))])


@pytest.mark.parametrize("chip", ["ethos-u55", "ethos-u85"])
@pytest.mark.parametrize("model", [attention, recurrent])
def test_fewer_cycles_give_the_same_results(rewrite, tmp_path, model, chip):
    shape, body = model()
    (tmp_path / "model.rir").write_text(f"graph (x: f32{shape})\n{body}\n")
    (tmp_path / "plain.target").write_text(f'target "plain" extends "{chip}":\n  lacks {FEATURES}\n')
    np.savez(tmp_path / "x.npz", np.random.default_rng(0).integers(-128, 128, shape, np.int8))

    def cycles_and_results(target):
        outputs = ["-o", "model.pte", "--report", "report.json", "--artifacts", "kept"]
        rewrite("compile", "model.rir", "--target", target, *outputs)
        (delegate,) = json.loads((tmp_path / "report.json").read_text())["delegates"]
        rewrite("run", "kept/delegate_0.tosa", "--input", "x.npz", "-o", "y.npz")
        with np.load(tmp_path / "y.npz") as results:
            return delegate["estimate"]["cycles"], list(results.values())

    plain_cycles, wanted = cycles_and_results("plain.target")
    cycles, results = cycles_and_results(chip)
    assert cycles < plain_cycles
    assert len(np.unique(wanted[-1])) > 8
    np.testing.assert_array_equal(results, wanted)
