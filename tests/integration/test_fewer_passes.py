"""Forms that take an Ethos-U fewer passes are chosen, and their command streams give what NumPy does."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
WHOLE_I16 = "0, -32767, 32767, i16"


@pytest.fixture
def compiled(rewrite, tmp_path):
    """Compiles a graph and runs its stream. Gives the delegate's graph as text, and the result."""

    def compile_and_run(text, inputs, *flags, chip="ethos-u55"):
        (tmp_path / "model.rir").write_text(text)
        np.savez(tmp_path / "x.npz", *inputs)
        rewrite("compile", "model.rir", "--target", chip, "-o", "model.pte", "--artifacts", "kept", *flags)
        rewrite("run", "model.pte", "--input", "x.npz", "-o", "y.npz")
        with np.load(tmp_path / "y.npz") as results:
            return rewrite("show", "kept/delegate_0.tosa").stdout, results["arr_0"]

    return compile_and_run


def codes(dtype, shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "bits", "step", "passes"),
    [(3, 32, 20, 16, 2e5, 3), (20, 7, 2, 16, 1e5, 2), (2, 197, 8, 16, 8e3, 8), (3, 300, 5, 8, 3e3, 3)],
    ids=["by rows", "by columns", "long sums in parts", "beside int8"],
)
def test_a_product_of_16_bit_codes_takes_a_pass_for_each_row(compiled, rows, depth, columns, bits, step, passes):
    zero = -7 if bits == 8 else 0
    a = codes(np.int16, [2, rows, depth]) // (40 if step == 8e3 else 1)
    b = codes(np.dtype(f"int{bits}"), [2, depth, columns])
    graph, found = compiled(
        f"""(a: i16{list(a.shape)}, b: i{bits}{list(b.shape)})
        -> quantize(matmul(dequantize(a, 1.0, 0), dequantize(b, 1.0, {zero})), {step}, {WHOLE_I16})""",
        [a, b],
    )
    assert "tosa.matmul" not in graph
    assert graph.count("tosa.mul(") == passes
    assert np.abs(found - np.clip(a.astype(float) @ (b.astype(float) - zero) / step, -32768, 32767)).max() < 0.75


def test_a_product_of_one_row_is_transposed_at_o2(compiled):
    a, b = codes(np.int8, [4, 1, 32]), codes(np.int8, [4, 32, 64])
    graph, found = compiled(
        """(a: i8[4,1,32], b: i8[4,32,64])
        -> quantize(matmul(dequantize(a, 1.0, 5), dequantize(b, 1.0, -9)), 1024.0, 0, -128, 127, i8)""",
        [a, b],
        "-O2",
    )
    assert "i32[4,64,1]" in graph
    np.testing.assert_array_equal(found, np.clip(((a.astype(int) - 5) @ (b.astype(int) + 9) + 512) >> 10, -128, 127))


@pytest.mark.parametrize(("a_zero", "b_zero"), [(5, -9), (-128, 127)], ids=["small zero points", "large ones"])
def test_narrow_products_are_exact(compiled, tmp_path, a_zero, b_zero):
    (tmp_path / "narrow.target").write_text(
        'version 2\ntarget "narrow" extends "ethos-u55":\n  features narrow_products\n'
    )
    a, b = codes(np.int8, [4, 4, 128]), codes(np.int8, [4, 128, 8])
    graph, found = compiled(
        f"""(a: i8[4,4,128], b: i8[4,128,8])
        -> quantize(matmul(dequantize(a, 1.0, {a_zero}), dequantize(b, 1.0, {b_zero})), 128.0, {WHOLE_I16})""",
        [a, b],
        chip="narrow.target",
    )
    assert "tosa.matmul" not in graph
    np.testing.assert_array_equal(found, ((a.astype(int) - a_zero) @ (b.astype(int) - b_zero) + 64) >> 7)


@pytest.mark.parametrize("chip", ["ethos-u55", "ethos-u85"])
def test_each_correction_of_a_16_bit_table_is_narrowed_at_once(compiled, chip):
    x = np.arange(-32768, 32768, dtype=np.int16).reshape(64, 1024)
    graph, found = compiled(
        f"(x: i16[64,1024]) -> quantize(tanh(dequantize(x, 2.5e-4, 0)), 3.2e-5, {WHOLE_I16})", [x], chip=chip
    )
    tables = [line.split()[0] for line in graph.splitlines() if "tosa.table" in line]
    assert len(tables) > 1
    assert all(f"tosa.rescale({table}, [1073741824], shifts: [37]" in graph for table in tables)
    assert np.abs(found - np.round(np.tanh(x * 2.5e-4) / 3.2e-5)).max() <= 1


def test_a_softmax_spends_no_table_on_distances_above_zero(compiled):
    x = codes(np.int16, [8, 64]) // 2
    graph, found = compiled(
        f"""(x: i16[8,64])
        distances = quantize(sub(dequantize(x, 1e-4, 0), dequantize(amax(x, [1]), 1e-4, 0)), 1e-4, {WHOLE_I16})
        -> quantize(exp(dequantize(distances, 1e-4, 0)), 3.1e-5, {WHOLE_I16})""",
        [x],
    )
    assert graph.count("tosa.table") == 1
    assert np.abs(found - np.round(np.exp((x - x.max(1, keepdims=True)) * 1e-4) / 3.1e-5)).max() <= 1


def test_a_narrowing_into_a_concatenation_rounds_once(compiled):
    x, y = codes(np.int16, [64, 64]), codes(np.int8, [4, 64])
    graph, found = compiled(
        """(x: i16[64,64], y: i8[4,64])
        -> concat([y, quantize(dequantize(sub(cast(x, i32), i32[]{5}), 1.0, 0), 256.0, 0, -128, 127, i8)], 0)""",
        [x, y],
    )
    assert "tosa.concat" in graph
    np.testing.assert_array_equal(found[4:], np.clip((x.astype(int) - 5 + 128) >> 8, -128, 127))


def test_a_few_codes_load_no_table_to_add_a_number(compiled):
    x = codes(np.int8, [4, 8])
    graph, found = compiled(
        "(x: i8[4,8]) -> quantize(add(dequantize(x, 0.5, 0), f32[]{3}), 0.7, 0, -128, 127, i8)", [x]
    )
    assert "tosa.table" not in graph
    np.testing.assert_array_equal(found, np.round((x * 0.5 + 3) / 0.7))


def test_a_group_norm_is_the_same_as_onnx_spells_it(compiled, tmp_path):
    samples = RANDOM.normal(size=[4, 1, 4, 6, 6]).astype(np.float32)
    np.savez(tmp_path / "samples.npz", samples)
    instances = "aten.group_norm(view(x, [1,2,72]), 2, f32[2]{1}, f32[2]{0})"
    whole, spelled = (
        compiled(
            f"(x: f32[1,4,6,6]) w = f32[4]{{random 1}} b = f32[4]{{random 2}} -> {norm}",
            samples[:1],
            *["--quantize", "int8", "--calibration", "samples.npz"],
        )
        for norm in [
            "aten.group_norm(x, 2, w, b)",
            f"add(mul(view({instances}, [1,4,6,6]), view(w, [4,1,1])), view(b, [4,1,1]))",
        ]
    )
    assert spelled[0] == whole[0]
    np.testing.assert_array_equal(spelled[1], whole[1])


def test_squares_of_16_bit_codes_are_summed_by_their_bytes(compiled):
    x = np.stack([codes(np.int16, [511]) // scale for scale in (1, 70, 200, 3000)])
    x[0] = -32768
    graph, found = compiled(
        f"(x: i16[4,511]) y = dequantize(x, 1.0, 0) -> quantize(sum(mul(y, y), [1]), 2000.0, {WHOLE_I16})",
        [x],
        chip="ethos-u85",
    )
    assert graph.count("tosa.reduce_sum(") == 2
    assert "shift: 8" not in graph
    assert np.abs(found.ravel() - np.minimum((x.astype(float) ** 2).sum(1) / 2000, 32767)).max() < 0.6
