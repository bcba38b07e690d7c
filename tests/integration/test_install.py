"""What an installation relies on. scripts/check-install tries the installations themselves."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from harness.compiler import Compiler

COMPLETE = """
source <("$0" --completion)
COMP_WORDS=("$0" "$@") COMP_CWORD=$#
_rewrite
echo "${COMPREPLY[@]}"
"""


@pytest.fixture
def complete(rewrite):
    """`complete(*words)` gives what Bash offers for the last word."""

    def offers(*words):
        return subprocess.check_output(["bash", "-c", COMPLETE, rewrite.program, *words], text=True).split()

    return offers


def test_completion_knows_every_verb_and_option(rewrite, complete):
    verbs = re.findall(r"(?m)^  (\w+)", rewrite("--help").stdout)
    assert verbs
    assert [word for word in complete("") if not word.startswith("-")] == verbs
    for verb in verbs:
        listed = re.findall(r"(?m)^  (?:-\w \[ )?(--[-\w]+)", rewrite(verb, "--help").stdout)
        assert sorted(complete(verb, "--")) == sorted(listed)


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["compile", "m.pt2", "--quantize", ""], ["int8", "a16w8"]),
        (["compile", "m.pt2", "--quantize", "="], ["int8", "a16w8"]),
        (["compile", "m.pt2", "--quantize", "=", "a"], ["a16w8"]),
        (["compile", "m.pt2", "-t", "ethos-u5"], ["ethos-u55"]),
        (["compile", "--per-tensor", "--cal"], ["--calibration"]),
        (["targets", "vg"], ["vgf"]),
        (["compile", "m.pt2", "-o", ""], []),
        (["compile", ""], []),
    ],
)
def test_completion_offers_values_and_leaves_files_to_the_shell(complete, words, offered):
    assert complete(*words) == offered


def test_vela_is_found_beside_the_program(rewrite, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(rewrite.program, tmp_path / "bin/rewrite")
    (tmp_path / "bin/vela").symlink_to(shutil.which("vela", path=sysconfig.get_path("scripts")))
    (tmp_path / "link").symlink_to("bin/rewrite")
    (tmp_path / "model.rir").write_text("(x: i8[4]) -> aten.repeat(x, [2])")
    arguments = ["compile", "model.rir", "--target", "ethos-u85", "-o", "model.pte"]
    summary = Compiler(tmp_path / "link", tmp_path)(*arguments, env=os.environ | {"PATH": "/nowhere"}).stdout
    assert re.search(r"Vela estimates .* Vela \d", summary, re.DOTALL)


def test_missing_packages_are_named_together(project, tmp_path):
    configure = ["cmake", "-S", project, "-B", tmp_path / "build", "-G", "Ninja"]
    without_packages = os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    ran = subprocess.run(configure, env=without_packages, capture_output=True, text=True)
    assert ran.returncode != 0
    assert re.search(r"apt-get install libfmt-dev .*libsimdjson-dev", ran.stderr)


def test_the_trial_of_an_installation_passes_on_this_build(rewrite, project, tmp_path):
    """It compiles and runs the keyword spotter from each format, and compares with PyTorch."""
    trial = [sys.executable, project / "tests/installed.py", rewrite.program, project / "examples/keyword_spotting"]
    subprocess.run([*trial, tmp_path / "kept"], check=True)
    assert sorted(path.name for path in (tmp_path / "kept").iterdir()) == ["onnx.pte", "pt2.pte", "tflite.pte"]
