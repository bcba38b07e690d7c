"""Usage: check.py FRAME.npz FOUND.npz. Compares the objects that the program found with those that PyTorch finds."""

import sys

import numpy as np
import torch
from detector import Detector
from torchvision import ops

SURE = 0.9
"""An object with this score must be found by the other side too, with at least the next."""
LIKELY = 0.5
LEAST_OVERLAP = 0.75


def corners(boxes: torch.Tensor) -> torch.Tensor:
    return ops.box_convert(boxes[0], "cxcywh", "xyxy")


def main() -> None:
    frame, found = (np.load(path) for path in sys.argv[1:3])
    model = Detector().eval()
    with torch.no_grad():
        wanted = model(torch.from_numpy(frame["frame"]))
    # The program was asked for its scores as bytes with a scale of 1/255.
    our_scores, our_classes = (torch.from_numpy(found["scores"]) / 255)[0, :, :-1].max(-1)
    scores, classes = wanted["scores"][0, :, :-1].max(-1)
    overlaps = ops.box_iou(corners(wanted["boxes"]), corners(torch.from_numpy(found["boxes"])))
    overlaps *= (classes[:, None] == our_classes) & (scores[:, None] >= LIKELY) & (our_scores >= LIKELY)

    sure = scores >= SURE
    for guess in sure.nonzero().flatten():
        overlap, ours = overlaps[guess].max(0)
        label = model.detr.config.id2label[int(classes[guess])]
        print(f"{label:14} PyTorch {scores[guess]:.2f}, program {our_scores[ours]:.2f}, overlap {overlap:.2f}")
    matched = (overlaps[sure].amax(1) >= LEAST_OVERLAP).sum()
    others = (overlaps[:, our_scores >= SURE].amax(0) < LEAST_OVERLAP).sum()
    print(f"The program finds {matched} of PyTorch's {sure.sum()} objects, and {others} that PyTorch doesn't.")


if __name__ == "__main__":
    main()
