"""Runs the `rewrite` program, and turns what it says into exceptions and warnings."""

import importlib.metadata
import os
import re
import signal
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

DEBIAN_PACKAGES = {
    "libboost_program_options": "libboost-program-options{version}",
    "libdeflate": "libdeflate{version}",
    "libfmt": "libfmt{version}",
    "libsimdjson": "libsimdjson{version}",
    "libz": "zlib1g",
}
WRONG_CALL = 2


class CompileError(Exception):
    """The model can't be compiled or run. The text is the diagnostic, with the place, the cause and any remedy."""


class CompileWarning(UserWarning):
    """The program was made, but may not be what was meant."""


class Said(NamedTuple):
    printed: str
    warnings: list[str]


def _find_program() -> str:
    if program := os.environ.get("REWRITE"):
        return program
    # pip's record says where it put the program, whatever the kind of environment.
    for distribution in importlib.metadata.distributions(name="rewrite"):
        for file in distribution.files or ():
            if file.parts[-2:] in (("bin", "rewrite"), ("Scripts", "rewrite.exe")):
                return str(file.locate())
    raise CompileError("the `rewrite` program is not installed; install the package with pip, or set $REWRITE")


def _describe_failure(status: int, said: str) -> str:
    if status < 0:
        return f"rewrite was stopped: {signal.strsignal(-status)}\n{said}".strip()
    missing = re.search(r"loading shared libraries: (\w+)\.so\.([\d.]+)", said)
    if missing and missing[1] in DEBIAN_PACKAGES:
        package = DEBIAN_PACKAGES[missing[1]].format(version=missing[2])
        return f"{said}\n  help: on Debian or Ubuntu, `sudo apt-get install {package}`"
    return said or f"rewrite was stopped, with status {status:#x}"


def run(arguments: list[str], folder: Path) -> Said:
    """Files in the temporary `folder` appear in all text by their bare names."""
    program = _find_program()
    try:
        ran = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        raise CompileError(f"{program} can't be run: {error.strerror}") from error
    prefix = f"{folder}{os.sep}"
    printed, said = (text.decode(errors="replace").replace(prefix, "") for text in (ran.stdout, ran.stderr))
    # A note of its own only informs. Those that belong to a diagnostic are indented, like all its further lines.
    said = re.sub(r"(?m)^note: .*\n?", "", said)
    if ran.returncode == WRONG_CALL:
        raise ValueError(said.partition("\n")[0].removeprefix("error: "))
    if ran.returncode:
        raise CompileError(_describe_failure(ran.returncode, said.strip()))
    return Said(printed, [found.removeprefix("warning: ") for found in re.findall(r"(?m)^\S.*(?:\n .*)*", said)])


def warn_caller(diagnostics: list[str]) -> None:
    """For a public function to call, so that each warning points at the user's line."""
    for diagnostic in diagnostics:
        warnings.warn(diagnostic, CompileWarning, stacklevel=3)
