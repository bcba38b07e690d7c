"""Counts the wake words that a program heard, beside those that PyTorch heard.

Usage: python check.py EXPECTED.npz RESULTS.npz
"""

import sys

import numpy as np
from numpy.typing import NDArray

NEAR_CHUNKS = 6  # an alarm this close to a word's end is for that word


def describe(probabilities: NDArray[np.float32], ends: NDArray[np.int64]) -> str:
    alarms = np.flatnonzero(probabilities > 0.5)
    is_near = np.abs(alarms[:, None] - ends) <= NEAR_CHUNKS
    return f"{is_near.any(0).sum()} of {len(ends)} words heard, {(~is_near.any(1)).sum()} false alarms"


def main(expected_file: str, results_file: str) -> None:
    expected, results = np.load(expected_file), np.load(results_file)["arr_0"]
    print("PyTorch:", describe(expected["probabilities"], expected["ends"]))
    print("program:", describe(results, expected["ends"]))
    print(f"They decide alike in {np.mean((results > 0.5) == (expected['probabilities'] > 0.5)):.1%} of the calls.")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
