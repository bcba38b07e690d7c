"""Fixtures for the tests that run the built program, and run what it writes in other people's tools."""

import os
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from harness import pte, tosa, vgf
from harness.compiler import Compiler

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def _vendor_tools_on_path(monkeypatch):
    """Vela and the model converter are found even if this Python environment was not activated."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


@pytest.fixture(scope="session")
def project():
    """The top of the source tree."""
    return PROJECT


@pytest.fixture
def rewrite(tmp_path):
    """`rewrite(*arguments, status=0)` runs $REWRITE, or else build/rewrite, in the test's `tmp_path`."""
    program = Path(os.environ.get("REWRITE", PROJECT / "build/rewrite")).resolve()
    assert program.is_file(), f"there is no {program}: run scripts/setup, or set REWRITE"
    return Compiler(program, tmp_path)


@pytest.fixture
def evaluate(rewrite, tmp_path):
    """`evaluate(path, inputs)` gives the results of `rewrite run` for a dict of inputs."""

    def evaluate_file(name, inputs):
        np.savez(tmp_path / "inputs.npz", **inputs)
        rewrite("run", name, "--input", "inputs.npz", "-o", "results.npz")
        with np.load(tmp_path / "results.npz") as results:
            return list(results.values())

    return evaluate_file


@pytest.fixture
def load_pte():
    """`load_pte(path, artifacts=None)` gives a program to inspect, or to `run(inputs)` many times."""
    return pte.Pte


@pytest.fixture
def run_pte():
    """`run_pte(path, inputs, artifacts=None)` runs a program once in ExecuTorch's runtime."""
    return pte.run_pte


@pytest.fixture
def run_tosa():
    """`run_tosa(path, inputs)` runs a graph in the TOSA reference model."""
    return tosa.run_tosa


@pytest.fixture
def run_vgf():
    """`run_vgf(path, inputs, output_types)` runs a graph on Arm's emulation layer."""
    return vgf.run_vgf


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that take minutes, or download models")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="run it with scripts/test --long"))
