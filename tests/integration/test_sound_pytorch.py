"""Models with Fourier transforms and complex numbers give PyTorch's results. It needs PyTorch."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
nn, functional, fft = torch.nn, torch.nn.functional, torch.fft

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


class Model(nn.Module):
    def __init__(self, function, **buffers):
        super().__init__()
        self.function, self.names = function, list(buffers)
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, x):
        return self.function(x, *[getattr(self, name) for name in self.names])


def mel_filters(bands, bins):
    edges = 700 * (10 ** torch.linspace(0, np.log10(1 + 8000 / 700), bands + 2) - 1)
    hertz = torch.linspace(0, 8000, bins)[:, None]
    rising, falling = (hertz - edges[:-2]) / edges.diff()[:-1], (edges[2:] - hertz) / edges.diff()[1:]
    return torch.minimum(rising, falling).relu()


def as_torchaudio(x, window, filters, power=2.0):
    spectrum = torch.stft(x.reshape(-1, x.shape[-1]), 512, 160, 400, window, return_complex=True)
    spectrum = spectrum.reshape(x.shape[:-1] + spectrum.shape[-2:]).abs()
    mel = torch.matmul((spectrum if power == 1 else spectrum.pow(power)).transpose(-1, -2), filters).transpose(-1, -2)
    return torch.log(mel + 1e-6)


def as_whisper(x, filters):
    spectrum = torch.stft(x, 400, 160, window=torch.hann_window(400).to(x.device), return_complex=True)
    levels = torch.clamp(filters @ spectrum[..., :-1].abs() ** 2, min=1e-10).log10()
    return (torch.maximum(levels, levels.max() - 8.0) + 4.0) / 4.0


def as_llama(x, turns):
    pairs = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns[:5].view(1, 5, 1, -1)).flatten(3).type_as(x)


def masked(x, window):
    spectrum = torch.stft(x, 16, 4, window=window, return_complex=True)
    return torch.istft(spectrum * spectrum.abs().sigmoid(), 16, 4, window=window, length=x.shape[-1])


def low_passed(x):
    spectrum = fft.rfft(x)
    spectrum[..., 3:] = 0
    spectrum.imag.mul_(2)
    spectrum[0] *= 1j
    return fft.irfft(spectrum)


def neural_operator(x, weight):
    spectrum = torch.zeros(1, 2, 6, 4, dtype=torch.cfloat)
    spectrum[:, :, :2, :2] = torch.einsum("bixy,ioxy->boxy", fft.rfft2(x)[:, :, :2, :2], weight)
    return fft.irfft2(spectrum, s=x.shape[-2:])


def rebuilt(x):
    z = fft.fft(x, norm="ortho")
    return fft.ifft(z.abs() ** 0.5 * torch.exp(1j * (z + 0.1j).angle()) + (2 - 1j) / (z.conj() + 9)).real


def complex_noise(*shape):
    return torch.randn(*shape, dtype=torch.cfloat)


torch.manual_seed(0)
FRONT_ENDS = {
    "torchaudio": (Model(as_torchaudio, window=torch.hann_window(400), filters=mel_filters(40, 257)), (1, 1, 3200)),
    "whisper": (Model(as_whisper, filters=mel_filters(40, 201).T), (3200,)),
}
MODELS = FRONT_ENDS | {
    "llama": (Model(as_llama, turns=torch.polar(torch.ones(9, 4), torch.randn(9, 4))), (1, 5, 2, 8)),
    "masked": (Model(masked, window=torch.hann_window(16)), (2, 50)),
    "written_through_views": (Model(low_passed), (2, 10)),
    "neural_operator": (Model(neural_operator, weight=complex_noise(3, 2, 2, 2)), (1, 3, 6, 6)),
    "complex_scalars": (Model(rebuilt), (2, 7)),
    "fnet": (Model(lambda x: fft.fftn(x, dim=(1, 2)).real), (1, 5, 6)),
    "pairs": (Model(lambda x: torch.stft(x, 8, return_complex=False).pow(2).sum(-1)), (1, 30)),
    "transposed_buffer": (Model(lambda x, w: (x.to(w.dtype) @ w).imag, w=complex_noise(4, 5)[1:].T), (2, 5)),
    "correlation": (Model(lambda x: fft.fftshift(fft.irfft(fft.rfft(x[0], 16) * fft.rfft(x[1], 16).conj()))), (2, 8)),
    "joined": (Model(lambda x: torch.cat([fft.rfft(x), x[:, :2]], 1).chunk(2, 1)[1].sum(0).abs()), (3, 6)),
}


def save(model, x, path, decomposed=False):
    program = torch.export.export(model, (x,))
    torch.export.save(program.run_decompositions() if decomposed else program, path)


@pytest.mark.parametrize("decomposed", [False, True], ids=["whole", "decomposed"])
@pytest.mark.parametrize("name", MODELS)
def test_a_float_program_gives_pytorchs_results(rewrite, run_pte, tmp_path, name, decomposed):
    model, shape = MODELS[name]
    x = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    save(model, x, tmp_path / "model.pt2", decomposed)
    rewrite("compile", "model.pt2", "--target", "TOSA-1.0+FP", "-o", "model.pte")
    np.testing.assert_allclose(run_pte(tmp_path / "model.pte", [x.numpy()])[0], model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", FRONT_ENDS)
def test_a_power_spectrum_takes_no_root(rewrite, tmp_path, name):
    model, shape = FRONT_ENDS[name]
    save(model, torch.zeros(shape), tmp_path / "model.pt2")
    graph = rewrite("opt", "model.pt2").stdout
    assert "sqrt(" not in graph
    assert graph.count("= conv(") == 2


def test_a_complex_rotary_embedding_is_found(rewrite, tmp_path):
    model, shape = MODELS["llama"]
    save(model, torch.zeros(shape), tmp_path / "model.pt2")
    assert rewrite("opt", "model.pt2").stdout.count("= rotary(") == 1


def test_complex_inputs_and_outputs_are_pairs(rewrite, evaluate, tmp_path):
    z = complex_noise(2, 3)
    pairs, expected = torch.view_as_real(z), torch.view_as_real(z * z.mT.mT.conj() + z)
    save(Model(lambda z: z * z.mT.mT.conj() + z), z, tmp_path / "model.pt2")
    np.testing.assert_allclose(evaluate("model.pt2", {"x": pairs.numpy()})[0], expected, atol=1e-6)
    rewrite("run", "model.pt2", "-o", "example.npz")
    np.testing.assert_allclose(np.load(tmp_path / "example.npz")["arr_0"], expected, atol=1e-6)
    rewrite("opt", "model.pt2", "-o", "out.pt2")
    torch.testing.assert_close(torch.export.load(tmp_path / "out.pt2").module()(pairs), expected)


def written_conjugate(x):
    z = fft.fft(x)
    z.conj().mul_(1j)
    return z.real


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: fft.fft(x).tanh().real, "has no definition for complex numbers"),
        (lambda x: fft.fft(x).to(torch.bool), "is asked for a real dtype"),
        (written_conjugate, "conj() can't be written to"),
    ],
)
def test_what_has_no_definition_is_refused(rewrite, tmp_path, function, message):
    save(Model(function), torch.zeros(4), tmp_path / "model.pt2")
    assert message in rewrite("opt", "model.pt2", status=1).stderr


def voice(samples):
    """Harmonics that fall off and swell, over faint noise. Its power spans about 70 dB."""
    time = torch.arange(samples) / 16000
    orders = torch.arange(1, 25)[:, None]
    tones = torch.sin(2 * np.pi * (100 + 120 * torch.rand(())) * orders * time + 6 * torch.rand(24, 1)) / orders**1.5
    swell = torch.sin(20 * time + 6 * torch.rand(())).relu() ** 2
    return 0.3 * tones.sum(0) * swell + 1e-3 * torch.randn(samples)


MAGNITUDES = Model(
    lambda *given: as_torchaudio(*given, power=1), window=torch.hann_window(400), filters=mel_filters(40, 257)
)
DECIBELS = Model(
    lambda x, w: 10 * (torch.stft(x, 256, window=w, return_complex=True).abs() ** 2).clamp(1e-5).log10(),
    w=torch.hann_window(256),
)
QUANTIZED = FRONT_ENDS | {"magnitudes": (MAGNITUDES, (1, 3200)), "decibels": (DECIBELS, (2, 1600))}
# The filters' 8 bits leak a loud frequency into the quiet ones, which shows most where no bands are summed.
LEAST_DB = {"torchaudio": 32, "whisper": 31, "magnitudes": 26, "decibels": 20}


@pytest.mark.parametrize(("target", "scheme"), [("ethos-u55-128", "int8"), ("ethos-u85-256", "a16w8")])
@pytest.mark.parametrize("name", QUANTIZED)
def test_a_quantized_front_end_is_accurate_on_the_npu(rewrite, load_pte, tmp_path, name, target, scheme):
    model, shape = QUANTIZED[name]
    torch.manual_seed(2)
    sounds = [voice(np.prod(shape)).view(shape) for _ in range(12)]
    save(model, sounds[0], tmp_path / "model.pt2")
    np.save(tmp_path / "samples.npy", torch.stack(sounds[:8]))
    options = ["--target", target, "--quantize", scheme, "--calibration", "samples.npy", "--require-full-delegation"]
    rewrite("compile", "model.pt2", *options, "--artifacts", "kept", "-o", "model.pte")
    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    wanted = np.stack([model(x) for x in sounds[8:]])
    errors = np.stack([program.run([x.numpy()])[0] for x in sounds[8:]]) - wanted
    assert 10 * np.log10(wanted.var() / np.mean(errors**2)) > LEAST_DB[name]
