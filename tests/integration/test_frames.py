"""A camera's frame, normalized inside the model, runs on the accelerator for at most one pass over its bytes."""

import json

import numpy as np
import pytest

SIZE = 64
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
WEIGHT = np.random.default_rng(0).uniform(-0.3, 0.3, (8, 3, 3, 3)).astype(np.float32)
FRAMES = np.random.default_rng(1).integers(0, 256, (3, 1, SIZE, SIZE, 3), np.uint8)
PLANES = "aten.permute(frame, [0,3,1,2])"
UNIT = f"aten.div.Tensor(aten.to.dtype({PLANES}, f32), 255)"


def constant(values, shape):
    return f"f32{list(shape)}{{{', '.join(map(str, np.ravel(values)))}}}"


def standardized(text, shape=(3, 1, 1)):
    return f"aten.div.Tensor(aten.sub.Tensor({text}, {constant(MEAN, shape)}), {constant(DEVIATION, shape)})"


def imagenet(x):
    return (x / 255 - MEAN) / DEVIATION


# The text of each, what it does to a frame, its padding, and the passes that it may take.
SPELLINGS = {
    "imagenet": (standardized(UNIT), imagenet, 1, 1),
    "unpadded": (standardized(UNIT), imagenet, 0, 0),
    "promoted": (f"aten.div.Tensor({PLANES}, 255)", lambda x: x / 255, 1, 1),
    "channels_last": (f"aten.permute({standardized('aten.div.Tensor(frame, 255)', [3])}, [0,3,1,2])", imagenet, 1, 1),
    "symmetric": (f"aten.sub.Tensor(aten.div.Tensor({PLANES}, 127.5), 1)", lambda x: x / 127.5 - 1, 1, 0),
    "integers": (
        f"aten.div.Tensor(aten.sub.Tensor(aten.to.dtype({PLANES}, i32), 128), 128)",
        lambda x: (x - 128) / 128,
        1,
        0,
    ),
    "bgr": (standardized(UNIT.replace("frame", "aten.flip(frame, [3])")), lambda x: imagenet(x[..., ::-1]), 1, 1),
}


def convolved(pixels, padding):
    padded = np.pad(pixels[0], [(padding, padding), (padding, padding), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))
    return np.einsum("hwcij,ocij->hwo", windows, WEIGHT)[None]


def layer(text, padding):
    return f"aten.permute(aten.conv2d({text}, {constant(WEIGHT, WEIGHT.shape)}, padding: {[padding] * 2}), [0,2,3,1])"


def decibels(wanted, got):
    return 10 * np.log10((wanted**2).sum() / ((got - wanted) ** 2).sum())


@pytest.fixture
def cycles_of(rewrite, tmp_path):
    """Compiles a graph to model.pte, with nothing left on the host."""

    def compile_graph(text, *options, samples=None, target="ethos-u55-128"):
        (tmp_path / "model.rir").write_text(text)
        if samples is not None:
            np.savez(tmp_path / "samples.npz", samples)
            options = [*options, "--quantize", "int8", "--calibration", "samples.npz"]
        files = ["-o", "model.pte", "--report", "report.json", "--artifacts", "kept"]
        rewrite("compile", "model.rir", "--target", target, "--require-full-delegation", *files, *options)
        return json.loads((tmp_path / "report.json").read_text())["estimate"]["cycles"]

    return compile_graph


def bare_cycles(cycles_of, padding):
    return cycles_of(f"(frame: f32{list(FRAMES[0].shape)}) -> {layer(PLANES, padding)}", samples=FRAMES / 255)


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_is_right_and_cheap(cycles_of, run_pte, tmp_path, name):
    text, normalize, padding, passes = SPELLINGS[name]
    bare = bare_cycles(cycles_of, padding)
    cycles = cycles_of(f"(frame: u8{list(FRAMES[0].shape)}) -> {layer(text, padding)}", samples=FRAMES[:2])
    assert cycles <= bare + 1.3 * passes * FRAMES[0].size
    [got] = run_pte(tmp_path / "model.pte", [FRAMES[2]], tmp_path / "kept")
    assert decibels(convolved(normalize(FRAMES[2].astype(float)), padding), got) > 35


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_a_frame_that_pytorch_quantized_keeps_its_roundings(cycles_of, run_pte, tmp_path, target):
    grids = [(0.9995, -128), (0.00392, -128), (0.0042, -13), (0.018, -12)]

    def rounded_text(text, index):
        scale, zero = grids[index]
        return f"dequantize(quantize({text}, {scale}, {zero}, -128, 127, i8), {scale}, {zero})"

    def rounded(x, index):
        scale, zero = grids[index]
        return (np.clip(np.round(x / scale) + zero, -128, 127) - zero) * scale

    text = rounded_text(f"div({rounded_text(f'cast({PLANES}, f32)', 0)}, f32[]{{255}})", 1)
    text = rounded_text(f"sub({text}, {constant(MEAN, (3, 1, 1))})", 2)
    text = rounded_text(f"div({text}, {constant(DEVIATION, (3, 1, 1))})", 3)
    cycles = cycles_of(f"(frame: u8{list(FRAMES[0].shape)}) -> permute({text}, [0,2,3,1])", target=target)
    assert cycles <= 2.6 * FRAMES[0].size
    wanted = rounded(rounded(rounded(rounded(FRAMES[0], 0) / 255, 1) - MEAN, 2) / DEVIATION, 3)
    [got] = run_pte(tmp_path / "model.pte", [FRAMES[0]], tmp_path / "kept")
    assert np.abs(got - wanted).max() < 1.5 * grids[3][0]
    assert np.isclose(got, wanted, atol=1e-4).mean() > 0.98


def test_a_float_model_reads_a_frame_in_place_if_its_scale_is_fixed(cycles_of, run_pte, tmp_path):
    bare = bare_cycles(cycles_of, 1)
    text = f"(image: f32[1,3,{SIZE},{SIZE}]) -> {layer('aten.sub.Tensor(aten.mul.Tensor(image, 2), 1)', 1)}"
    ports = ["--io", "image=uint8,1/255,0", "--io-layout", "image=nhwc"]
    assert cycles_of(text, *ports, samples=np.moveaxis(FRAMES[:2], -1, 2) / 255) <= bare
    [got] = run_pte(tmp_path / "model.pte", [FRAMES[2]], tmp_path / "kept")
    assert decibels(convolved(FRAMES[2] / 127.5 - 1, 1), got) > 35
