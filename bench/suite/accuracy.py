"""How near a program's output is to the float model's. A program whose output is ruined counts towards no mean."""

from pathlib import Path

import numpy as np

from suite import measure
from suite.session import Session

# Below this, `rewrite compile` warns that quantization ruins a model.
LEAST_USABLE_DB = 10


def snr_db(session: Session, program: Path, exported: Path, *options: str | Path) -> float:
    outputs = session.scratch / "outputs.npz"
    measure.run([session.compiler, "run", program, *options, "-i", exported / "inputs.npz", "-o", outputs])
    with np.load(outputs) as found, np.load(exported / "expected.npz") as expected:
        got, exact = (archive[archive.files[0]].astype(np.float64) for archive in (found, expected))
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(np.sum(exact**2) / np.sum((got - exact) ** 2)))


def is_usable(*snrs_db: float) -> bool:
    return all(snr >= LEAST_USABLE_DB for snr in snrs_db)


def marked(label: str, usable: bool) -> str:
    return label if usable else f"{label} (ruined; not in the mean)"
