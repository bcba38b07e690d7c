"""The networks with random weights, and their samples. trained.py has the others."""

import zlib
from collections.abc import Callable

import torch
from torch import nn

from suite import trained
from suite.trained import Function, Sample

SAMPLES = 9  # the first is held out; the rest calibrate
Untrained = tuple[nn.Module, list[Sample]]


def photos(size: int) -> list[Sample]:
    """Normalized crops of the two photographs that ship with scikit-learn."""
    from sklearn.datasets import load_sample_images

    images = [torch.tensor(image).permute(2, 0, 1) / 255 for image in load_sample_images().images]
    samples: list[Sample] = []
    for i in range(SAMPLES):
        top, left = int(torch.randint(100, ())), int(torch.randint(300, ()))
        crop = images[i % 2][None, :, top : top + 320, left : left + 320]
        samples.append(((nn.functional.interpolate(crop, size, mode="area").contiguous() - 0.45) / 0.225,))
    return samples


def noise(*shape: int) -> list[Sample]:
    return [(torch.randn(*shape),) for _ in range(SAMPLES)]


def settled(module: nn.Module, samples: list[Sample]) -> Untrained:
    """Gives untrained batch norms the statistics of the samples, so that signals neither vanish nor explode."""
    for layer in module.modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.reset_running_stats()
            layer.momentum = None
            # A small gain under a positive shift keeps a deep random network from amplifying rounding noise.
            nn.init.uniform_(layer.weight, 0.4, 0.8)
            nn.init.uniform_(layer.bias, 0.5, 1.0)
    with torch.no_grad():
        module.train()(*map(torch.cat, zip(*samples, strict=True)))
    return module, samples


def mlperf_tiny(name: str, samples: list[Sample]) -> Untrained:
    from executorch.examples.models import mlperf_tiny

    return settled(getattr(mlperf_tiny, name)().get_eager_model(), samples)


def from_torchvision(name: str) -> Untrained:
    import torchvision

    return settled(getattr(torchvision.models, name)(), photos(224))


def lstm() -> Untrained:
    parts = {"lstm": nn.LSTM(16, 32, batch_first=True), "head": nn.Linear(32, 8)}
    return Function(lambda x, lstm, head: head(lstm(x)[0][:, -1]), **parts), noise(1, 8, 16)


def encoder_block() -> Untrained:
    layer = nn.TransformerEncoderLayer(128, 4, 256, activation="gelu", batch_first=True, norm_first=True)
    return layer, noise(1, 64, 128)


class UNet(nn.Module):
    """Two levels: one goes up by a transposed convolution, and the other by repeating pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.down1, self.down2, self.bottom = self.block(3, 16), self.block(16, 32), self.block(32, 64)
        self.widen = nn.ConvTranspose2d(64, 32, 2, stride=2)
        self.up2, self.up1 = self.block(64, 32), self.block(48, 16)
        self.head = nn.Conv2d(16, 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        layers = []
        for channels in (inputs, outputs):
            layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        full = self.down1(image)
        half = self.down2(nn.functional.max_pool2d(full, 2))
        quarter = self.bottom(nn.functional.max_pool2d(half, 2))
        half = self.up2(torch.cat([half, self.widen(quarter)], 1))
        return self.head(self.up1(torch.cat([full, nn.functional.interpolate(half, scale_factor=2.0)], 1)))


def conv1d() -> Untrained:
    """A classifier of motion-sensor windows, with strided, dilated and depthwise layers."""
    layers = []
    for conv in (
        nn.Conv1d(6, 32, 7, stride=2, padding=3),
        nn.Conv1d(32, 32, 3, padding=2, dilation=2),
        nn.Conv1d(32, 32, 9, padding=4, groups=32),
        nn.Conv1d(32, 64, 1),
        nn.Conv1d(64, 64, 5, stride=2, padding=2),
    ):
        layers += [conv, nn.BatchNorm1d(conv.out_channels), nn.ReLU()]
    head = Function(lambda x, linear: linear(x.mean(2)), linear=nn.Linear(64, 12))
    return settled(nn.Sequential(*layers, head), noise(1, 6, 256))


def gigabyte() -> Untrained:
    return nn.Sequential(*(nn.Linear(4096, 4096, bias=False) for _ in range(16))), noise(1, 4096)


BUILDERS: dict[str, Callable[[], Untrained]] = {
    "autoencoder": lambda: mlperf_tiny("DeepAutoEncoderModel", noise(1, 640)),
    "ds_cnn": lambda: mlperf_tiny("DSCNNKWSModel", noise(1, 1, 49, 10)),
    "resnet8": lambda: mlperf_tiny("ResNet8Model", photos(32)),
    "mobilenet_v1_025": lambda: mlperf_tiny("MobileNetV1025Model", photos(96)),
    "mobilenet_v2": lambda: from_torchvision("mobilenet_v2"),
    "mobilenet_v3": lambda: from_torchvision("mobilenet_v3_small"),
    "lstm": lstm,
    "encoder_block": encoder_block,
    "unet": lambda: settled(UNet(), photos(64)),
    "conv1d": conv1d,
    "shufflenet_v2": lambda: from_torchvision("shufflenet_v2_x0_5"),
    "one_op": lambda: (nn.ReLU(), noise(1, 16)),
    "gigabyte": gigabyte,
}


def build(name: str) -> trained.Network:
    if name in trained.BUILDERS:
        network = trained.BUILDERS[name]()
    else:
        torch.manual_seed(zlib.crc32(name.encode()))
        module, samples = BUILDERS[name]()
        network = trained.Network(module, samples[1:], samples[:1])
    network.module.eval()
    return network
