"""A streaming wake word in two stages: a tiny one listens to every chunk, and a larger one checks what that heard."""

import torch
from torch import Tensor, nn

RATE = 16_000
WINDOW, HOP, BANDS = 400, 160, 32
CHUNK_FRAMES = 8
CHUNK = CHUNK_FRAMES * HOP  # the samples of one call: 80 ms
CHUNKS_HEARD = 12  # both stages judge the last 0.96 s
FRAMES_HEARD = CHUNKS_HEARD * CHUNK_FRAMES
FEATURES = 24


def mel_filters() -> Tensor:
    def mel(hertz: Tensor) -> Tensor:
        return torch.log1p(hertz / 700)

    centres = torch.linspace(float(mel(torch.tensor(100.0))), float(mel(torch.tensor(7000.0))), BANDS + 2)
    distances = mel(torch.linspace(0, RATE / 2, WINDOW // 2 + 1)) - centres[1:-1, None]
    return (1 - distances.abs() / (centres[1] - centres[0])).relu()


class LogMel(nn.Module):
    """From samples to [batch, bands, frames]. It takes magnitudes, whose range suits integers better than powers do."""

    window: Tensor
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(WINDOW))
        self.register_buffer("filters", mel_filters())

    def forward(self, audio: Tensor) -> Tensor:
        spectrum = torch.stft(audio, WINDOW, HOP, window=self.window, center=False, return_complex=True)
        return (self.filters @ spectrum.abs() + 0.3).log()


def checker() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((BANDS, 64), (64, 96), (96, 96)):
        layers += [nn.Conv1d(inputs, outputs, 5, stride=2, padding=2), nn.BatchNorm1d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(96 * FRAMES_HEARD // 8, 1))


class WakeWord(nn.Module):
    """Takes the next chunk of audio, and gives the probability that the word has just been said."""

    samples: Tensor
    frames: Tensor
    features: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.log_mel = LogMel()
        self.summarize = nn.Sequential(nn.Conv1d(BANDS, FEATURES, CHUNK_FRAMES, stride=CHUNK_FRAMES), nn.ReLU())
        self.listen = nn.Sequential(nn.Flatten(), nn.Linear(FEATURES * CHUNKS_HEARD, 1))
        self.check = checker()
        self.register_buffer("samples", torch.zeros(1, WINDOW - HOP))
        self.register_buffer("frames", torch.zeros(1, BANDS, FRAMES_HEARD))
        self.register_buffer("features", torch.zeros(1, FEATURES, CHUNKS_HEARD))

    def forward(self, audio: Tensor) -> Tensor:
        audio = torch.cat([self.samples, audio], -1)
        new = self.log_mel(audio)
        frames = torch.cat([self.frames[..., CHUNK_FRAMES:], new], -1)
        features = torch.cat([self.features[..., 1:], self.summarize(new)], -1)
        self.samples.copy_(audio[..., CHUNK:])
        self.frames.copy_(frames)
        self.features.copy_(features)
        return torch.cond(
            self.listen(features) > -1,
            lambda heard: self.check(heard).sigmoid(),
            lambda heard: heard.new_zeros(1, 1),
            (frames,),
        )
