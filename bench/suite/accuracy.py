"""How near a program's output is to the float model's. A program whose output is ruined counts towards no mean."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suite import measure
from suite.session import Session

# Below this, `rewrite compile` warns that quantization ruins a model.
LEAST_USABLE_DB = 10


class Accuracy(NamedTuple):
    snr_db: float
    agreement: float  # the share of rows whose largest element is where the float model's is


def _centred(outputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """An offset that a row of logits shares means nothing, and would count as signal."""
    return outputs - outputs.mean(-1, keepdims=True)


def of_outputs(outputs: NDArray[np.float32], exported: Path) -> Accuracy:
    """`outputs` has one entry for each held-out sample."""
    got, exact = _centred(outputs), _centred(np.load(exported / "expected.npy"))
    signal, noise = (np.sum(values**2, dtype=np.float64) for values in (exact, got - exact))
    with np.errstate(divide="ignore"):
        return Accuracy(float(10 * np.log10(signal / noise)), float(np.mean(got.argmax(-1) == exact.argmax(-1))))


def of_program(session: Session, program: Path, exported: Path, *options: str | Path) -> Accuracy:
    inputs, output, outputs = session.scratch / "inputs.npz", session.scratch / "output.npy", []
    with np.load(exported / "held_out.npz") as held_out:
        for sample in zip(*held_out.values(), strict=True):
            np.savez(inputs, *sample)
            measure.run([session.compiler, "run", program, *options, "-i", inputs, "-o", output])
            outputs.append(np.load(output))
    return of_outputs(np.stack(outputs), exported)


def is_usable(*accuracies: Accuracy) -> bool:
    return all(each.snr_db >= LEAST_USABLE_DB for each in accuracies)


def marked(label: str, usable: bool) -> str:
    return label if usable else f"{label} (ruined; not in the mean)"
