"""Exports a small keyword-spotting network, and writes the data that goes with it into this folder.

The weights and the data are random, from a fixed seed. Needs PyTorch and NumPy: python export.py
"""

import re
from pathlib import Path

import numpy as np
import torch
from torch import nn

FEATURES = (1, 1, 49, 10)  # one second of speech: 49 frames of 10 cepstral coefficients
KEYWORDS = 12
CHANNELS = 32
CALIBRATION_SAMPLES = 8


def with_norm_and_relu(conv: nn.Conv2d) -> nn.Sequential:
    # Momentum 1 makes the statistics those of the last batch seen in training mode.
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels, momentum=1.0), nn.ReLU())


def separable_block() -> nn.Sequential:
    return nn.Sequential(
        with_norm_and_relu(nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1, groups=CHANNELS, bias=False)),
        with_norm_and_relu(nn.Conv2d(CHANNELS, CHANNELS, 1, bias=False)),
    )


class KeywordSpotter(nn.Module):
    """A depthwise-separable convolutional network."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = with_norm_and_relu(nn.Conv2d(1, CHANNELS, (10, 4), stride=2, padding=(5, 1), bias=False))
        self.blocks = nn.Sequential(separable_block(), separable_block())
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Linear(CHANNELS, KEYWORDS)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        x = self.stem(features)
        x = self.blocks(x)
        x = self.pool(x).flatten(1)
        scores: torch.Tensor = self.classifier(x)
        return scores


def remove_paths(program: torch.export.ExportedProgram) -> None:
    """Stack traces name this machine's folders. Keeps only the model's own frames, with bare file names."""
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
            frames = re.findall(r'File "([^"]*)", (line \d+, in \S+)', node.meta.get("stack_trace") or "")
            node.meta["stack_trace"] = "\n".join(
                f'File "{Path(path).name}", {place}'
                for path, place in frames
                if not Path(path).is_relative_to(Path(torch.__file__).parent)
            )


def main() -> None:
    torch.manual_seed(0)
    calibration = torch.randn(CALIBRATION_SAMPLES, *FEATURES)
    features = torch.randn(FEATURES)
    model = KeywordSpotter()
    with torch.no_grad():
        model(calibration.flatten(0, 1))  # gives the batch norms real statistics
        scores = model.eval()(features)

    folder = Path(__file__).parent
    program = torch.export.export(model, (features,))
    remove_paths(program)
    torch.export.save(program, folder / "model.pt2")
    np.savez(folder / "calibration.npz", features=calibration.numpy())
    np.savez(folder / "input.npz", features=features.numpy())
    np.savez(folder / "expected.npz", scores.numpy())


if __name__ == "__main__":
    main()
