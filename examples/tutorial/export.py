"""Exports the models that the manual's walk-throughs use into this folder, each with PyTorch's answer for its example.

The weights are random, from a fixed seed. Needs PyTorch and torchvision: python -m examples.tutorial.export
"""

import io
import zipfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn

from examples.keyword_spotting.export import remove_paths


def soft_gate(x: torch.Tensor, sharpness: float = 1.0) -> torch.Tensor:
    return x * torch.sigmoid(sharpness * x)


soft_gate_op = torch.library.custom_op("demo::soft_gate", soft_gate, mutates_args=())
soft_gate_op.register_fake(soft_gate)


class Pooled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2)
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.conv(self.pool(image * 0.5))


class Gated(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return soft_gate_op(self.conv(image), 1.7)


def narrow_mobilenet() -> nn.Module:
    """All of MobileNetV2's layers, with a tenth of its channels."""
    model = torchvision.models.mobilenet_v2(width_mult=0.1, num_classes=4)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            # A small gain under a positive shift keeps a deep random network from amplifying rounding errors.
            nn.init.constant_(layer.weight, 0.5)
            nn.init.constant_(layer.bias, 0.75)
    with torch.no_grad():
        model(torch.randn(8, 3, 64, 64))
    return model


def save(name: str, model: nn.Module, image: torch.Tensor) -> None:
    folder = Path(__file__).parent
    program = torch.export.export(model.eval(), (image,))
    remove_paths(program)
    stored = io.BytesIO()
    torch.export.save(program, stored)
    # Compressed, because most of a small archive is JSON.
    with zipfile.ZipFile(stored) as plain, zipfile.ZipFile(folder / f"{name}.pt2", "w") as packed:
        for entry in plain.namelist():
            packed.writestr(zipfile.ZipInfo(entry), plain.read(entry), zipfile.ZIP_DEFLATED)
    with torch.no_grad():
        np.savez(folder / f"{name}.npz", image.numpy())
        np.savez(folder / f"{name}_expected.npz", model(image).numpy())


def main() -> None:
    torch.manual_seed(0)
    save("pooled", Pooled(), torch.randn(1, 3, 16, 16))
    save("gated", Gated(), torch.randn(1, 3, 8, 8))
    save("mobilenet_v2", narrow_mobilenet(), torch.randn(1, 3, 64, 64))


if __name__ == "__main__":
    main()
