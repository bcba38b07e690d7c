"""DETR, from a camera's frame to boxes and scores, and the photographs to try it on."""

import importlib.metadata

import torch
import transformers
from torch import nn
from torchvision import io
from torchvision.transforms import v2

NAME = "facebook/detr-resnet-50"
SIZE = (256, 256)


class Detector(nn.Module):
    """Takes the bytes of an RGB frame, [1, height, width, 3]. Gives 100 guesses, most of which have no high score."""

    def __init__(self) -> None:
        super().__init__()
        self.detr = transformers.DetrForObjectDetection.from_pretrained(NAME, attn_implementation="eager")
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, frame: torch.Tensor) -> dict[str, torch.Tensor]:
        pixels = (frame.permute(0, 3, 1, 2).float() / 255 - self.mean) / self.deviation
        found = self.detr(pixels)
        # A box is its centre, width and height, as shares of the frame. The last class means that there is no object.
        return {"boxes": found.pred_boxes, "scores": found.logits.softmax(-1)}


def photograph(name: str) -> torch.Tensor:
    """One that scikit-image ships, as [3, height, width]."""
    path = importlib.metadata.distribution("scikit-image").locate_file(f"skimage/data/{name}")
    return io.decode_image(str(path), "RGB")


def as_frame(picture: torch.Tensor) -> torch.Tensor:
    return v2.functional.resize(picture, SIZE).permute(1, 2, 0)[None].contiguous()
