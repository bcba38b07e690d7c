"""Stored exports with complex numbers and other quantizers' leavings, judged by NumPy, so that no PyTorch is needed."""

import numpy as np
import pytest


@pytest.fixture
def stored(project):
    return lambda name: project / f"tests/fixtures/pt2/{name}.pt2"


def test_complex_values_are_pairs(rewrite, stored, tmp_path):
    rewrite("run", stored("complex"), "-o", "results.npz")
    (pairs,) = np.load(tmp_path / "results.npz").values()
    wanted = np.array([1j, 2, 3 - 1j]) * np.array([1, 3, 5]) * (1 + 2j) + 1j * np.fft.rfft(np.arange(4))
    np.testing.assert_allclose(pairs[:, 0] + 1j * pairs[:, 1], wanted, atol=1e-5)


def log_bands(x):
    frames = np.lib.stride_tricks.sliding_window_view(x, 64)[::32] * np.hanning(65)[:64]
    bands = np.maximum(1 - np.abs(np.arange(33) - 4 * np.arange(1, 8)[:, None]) / 4, 0)
    return np.log(bands @ (np.abs(np.fft.rfft(frames)) ** 2).T + 1e-6)


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_a_front_end_keeps_quiet_bands_on_the_npu(rewrite, stored, load_pte, tmp_path, target):
    random = np.random.default_rng(0)
    tones = np.sin(random.uniform(0.3, 2.8, (12, 1)) * np.arange(256)) + 0.03 * random.normal(size=(12, 256))
    sounds = (tones * np.array([0.5, 0.05] * 6)[:, None]).astype(np.float32)  # bands then span over 60 dB
    np.save(tmp_path / "samples.npy", sounds[:8])
    options = ["--quantize", "int8", "--calibration", "samples.npy", "--require-full-delegation", "--artifacts", "kept"]
    rewrite("compile", stored("log_bands"), "--target", target, *options, "-o", "model.pte")
    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    errors = [program.run([sound])[0] - log_bands(sound) for sound in sounds[8:]]
    assert np.sqrt(np.mean(np.square(errors))) < 0.1


def test_the_tensors_inside_a_subclass_are_read(evaluate, stored):
    (result,) = evaluate(stored("subclass"), {"input": np.array([[1, 10, 100, 1000]], np.float32)})
    np.testing.assert_array_equal(result, [[-8 + 70 - 1600 + 14000, -4 + 35 - 800 + 1000]])


def test_a_decomposed_fake_quantizer_is_frozen(rewrite, evaluate, stored):
    (result,) = evaluate(stored("fake_quantizer"), {"arr_0": np.array([-9, 0.7, 9], np.float32)})
    np.testing.assert_array_equal(result, [-1, 0.5, 2.5])
    assert "observers of the model's fake quantizers are still on" in rewrite("opt", stored("fake_quantizer")).stderr


@pytest.mark.parametrize("size", [2053, 3003, 16000])
def test_long_transforms(evaluate, tmp_path, size):
    (tmp_path / "long.rir").write_text(
        f"""graph (x: f32[{size - 7},2,1])
          half = complex.fft_rfft(x, {size}, 0)
          -> half, complex.fft_irfft(half, {size}, 0), complex.fft_ifft(half, {size}, 0, "ortho")"""
    )
    x = np.random.default_rng(0).normal(size=(size - 7, 2)).astype(np.float32)
    half, again, inverse = evaluate("long.rir", {"x": x[..., None]})
    wanted = np.fft.rfft(x.astype(np.float64), size, 0)
    np.testing.assert_allclose(half[..., 0] + 1j * half[..., 1], wanted, atol=2e-3)
    np.testing.assert_allclose(again, np.pad(x, [(0, 7), (0, 0)]), atol=1e-4)
    np.testing.assert_allclose(inverse[..., 0] + 1j * inverse[..., 1], np.fft.ifft(wanted, size, 0, "ortho"), atol=2e-3)
