"""The figure of accuracy, and what the quantizer spends on it, through the command line."""

import json
import re

import numpy as np
import pytest

CLASSIFIER = "(x: f32[4,8]) -> linear(x, f32[5,8]{random 1})"
# No factor passes the sigmoid's product, and a quarter of the channels are a hundred times as large as the others.
GAINS = ", ".join(["30"] * 16 + ["0.3"] * 48)
UNEVEN = f"""(x: f32[1,16,24,24])
  gains = f32[64,1,1,1]{{{GAINS}}}
  y = conv(x, mul(f32[64,16,1,1]{{random 1}}, gains), none, [1,1], [0,0], [0,0], [1,1])
  z = conv(mul(y, sigmoid(y)), div(f32[64,1,3,3]{{random 2}}, gains), none, [1,1], [1,1], [1,1], [1,1], 64)
  -> conv(z, f32[16,64,1,1]{{random 3}}, none, [1,1], [0,0], [0,0], [1,1])"""


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


@pytest.fixture
def quantize(rewrite, tmp_path):
    """Compiles a graph, and gives the finished process and the report."""

    def compile_graph(graph, samples, *options, target="TOSA-1.0+INT+int16", status=0):
        (tmp_path / "model.rir").write_text(graph)
        np.savez(tmp_path / "samples.npz", samples)
        fixed = ["--quantize", "int8", "--calibration", "samples.npz", "-o", "model.pte", "--report", "report.json"]
        ran = rewrite("compile", "model.rir", "--target", target, *fixed, *options, status=status)
        return ran, json.loads((tmp_path / "report.json").read_text()) if status == 0 else None

    return compile_graph


def results_of(rewrite, tmp_path, model, inputs):
    np.savez(tmp_path / "inputs.npz", inputs)
    rewrite("run", model, "--input", "inputs.npz", "-o", "results.npz")
    return np.load(tmp_path / "results.npz")["arr_0"]


def decibels(exact, got):
    return 10 * np.log10(np.sum(exact**2) / np.sum((got - exact) ** 2))


def test_validation_data_with_labels_gives_the_share_that_is_right(quantize, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(CLASSIFIER)
    data = noise(50, 4, 8, seed=1)
    labels = results_of(rewrite, tmp_path, "model.rir", data).argmax(-1).ravel()
    labels[:50] = (labels[:50] + 1) % 5
    np.savez(tmp_path / "validation.npz", data.reshape(200, 8).astype(np.float16), labels=labels)

    ran, report = quantize(CLASSIFIER, noise(20, 4, 8), "--validation", "validation.npz")

    got = results_of(rewrite, tmp_path, "model.pte", data).argmax(-1).ravel()
    measured = report["measurement"]
    assert (measured["samples"], measured["held_out"], measured["float_top1"]) == (50, 50, 0.75)
    assert measured["top1"] == pytest.approx(np.mean(got == labels), abs=0.011)
    assert "on 50 samples, of which calibration saw none" in ran.stdout
    assert "in float 75.0%" in ran.stdout


def test_labels_that_are_not_one_for_each_row_are_refused(quantize, tmp_path):
    np.savez(tmp_path / "validation.npz", noise(6, 4, 8), labels=np.zeros(6, int))
    ran, _ = quantize(CLASSIFIER, noise(4, 4, 8), "--validation", "validation.npz", status=1)
    assert "not one for each row of the first output" in ran.stderr


def test_the_figure_includes_the_rounding_of_io(quantize):
    graph, samples = "(x: f32[64]) -> tanh(x)", noise(4, 64)
    _, report = quantize(graph, samples, "--min-snr", 60)
    assert report["snr_db"] > 60
    ran, _ = quantize(graph, samples, "--min-snr", 60, "--io", "int8", status=1)
    assert "can't be reached" in ran.stderr
    assert "includes the rounding of --io" in ran.stderr


@pytest.mark.parametrize(
    ("samples", "cause"), [(np.ones((3, 4, 8)), "the same value"), (np.stack([noise(4, 8)] * 3), "samples are equal")]
)
def test_constant_calibration_data_gets_a_warning(quantize, samples, cause):
    ran, _ = quantize(CLASSIFIER, samples)
    assert "is constant" in ran.stderr
    assert cause in ran.stderr


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_a_ruined_model_is_mended_within_the_cost_that_is_allowed(quantize, rewrite, tmp_path, target):
    samples, fresh = noise(12, 16, 24, 24), noise(1, 16, 24, 24, seed=1)
    ran, plain = quantize(UNEVEN, samples, "--max-cost", 1, target=target)
    assert "quantization ruins this model" in ran.stderr

    ran, mended = quantize(UNEVEN, samples, target=target)

    assert ran.stderr == ""
    assert "--max-cost 1 forbids that" in ran.stdout
    assert mended["estimate"]["cycles"] <= 1.5 * plain["estimate"]["cycles"]
    assert mended["memory"]["scratch_bytes"] <= 1.5 * plain["memory"]["scratch_bytes"]
    exact, got = (results_of(rewrite, tmp_path, model, fresh) for model in ["model.rir", "model.pte"])
    assert decibels(exact, got) > 20
    assert decibels(exact, got) == pytest.approx(mended["snr_db"], abs=2)


def test_the_host_scales_a_detectors_parts_in_the_runtime(quantize, rewrite, run_pte, tmp_path):
    graph = """(x: f32[32,8]) y = sigmoid(linear(x, f32[7,8]{random 1 in -0.3..0.3}))
      -> concat([mul(slice(y, 1, 0, 4), f32[]{640}), slice(y, 1, 4, 7)], 1)"""
    samples = noise(4, 32, 8)
    ran, _ = quantize(graph, samples)
    assert "the host scales the unlike parts" in ran.stdout
    (got,) = run_pte(tmp_path / "model.pte", [samples[0]])
    assert decibels(results_of(rewrite, tmp_path, "model.rir", samples[0])[:, 4:], got[:, 4:]) > 38


WEIGHTY = "(x: f32[4,256]) -> linear(tanh(linear(x, f32[256,256]{random 1 in -0.1..0.1})), f32[16,256]{random 2})"


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_a_loss_buys_smaller_weights_and_holds_on_other_data(quantize, rewrite, tmp_path, target):
    def measured(*options):
        _, report = quantize(WEIGHTY, noise(32, 4, 256), "--report", "page.html", *options, target=target)
        exact, got = (
            results_of(rewrite, tmp_path, file, noise(64, 4, 256, seed=1)) for file in ("model.rir", "model.pte")
        )
        return report, decibels(exact, got)

    (whole, whole_db), (lossy, lossy_db) = measured(), measured("--max-loss", "20")

    assert 10 < whole_db - lossy_db < 20.5
    assert lossy["memory"]["flash_bytes"] < 0.7 * whole["memory"]["flash_bytes"]
    assert lossy["estimate"]["cycles"] <= whole["estimate"]["cycles"]
    assert lossy["choices"][0]["cycles"] == whole["estimate"]["cycles"]
    assert max(layer["bytes"] for layer in lossy["live_memory"]) > 1024
    assert all(title in (tmp_path / "page.html").read_text() for title in ("Accuracy against flash", "SRAM in use"))


def test_a_budget_takes_only_the_loss_that_it_needs(quantize, tmp_path):
    def within(size, *options, status=0):
        return quantize(WEIGHTY, noise(32, 4, 256), "--flash", size, *options, target="ethos-u55-128", status=status)

    _, roomy = within("1M", "--max-loss", "20")
    needed = re.search(r"--max-loss ([\d.]+) would meet", within("56K", status=1)[0].stderr)[1]
    _, fitted = within("56K", "--max-loss", needed)

    assert roomy["choices"] == []
    assert 54 * 1024 < (tmp_path / "model.pte").stat().st_size <= 56 * 1024
    assert roomy["snr_db"] - fitted["snr_db"] == pytest.approx(float(needed), abs=0.11)
    assert "would meet" not in within("1K", "--max-loss", "99", status=1)[0].stderr


def test_a_loss_that_buys_nothing_is_refused(quantize):
    assert "doesn't compress weights" in quantize(CLASSIFIER, noise(8, 4, 8), "--max-loss", "3", status=2)[0].stderr
