"""Writes detector.pt2, frames to calibrate with, and a frame that is not among them, into the working directory."""

import numpy as np
import torch
from detector import Detector, as_frame, photograph

CALIBRATION = ["astronaut.png", "motorcycle_left.png", "rocket.jpg", "chelsea.png", "camera.png"]
HELD_OUT = "coffee.png"


def main() -> None:
    frame = as_frame(photograph(HELD_OUT))
    with torch.no_grad():
        torch.export.save(torch.export.export(Detector().eval(), (frame,)), "detector.pt2")
    np.savez("frames.npz", frame=torch.stack([as_frame(photograph(name)) for name in CALIBRATION]).numpy())
    np.savez("frame.npz", frame=frame.numpy())


if __name__ == "__main__":
    main()
