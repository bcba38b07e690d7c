"""The worked examples of docs/applications.md, from export to checked results."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.long


@pytest.fixture
def follow(project, rewrite, tmp_path):
    """`follow(heading)` runs the commands under that heading, and gives what they print."""

    def run_commands(heading):
        section = (project / "docs/applications.md").read_text().split(f"### {heading}\n")[1]
        (tmp_path / "examples").symlink_to(project / "examples")
        folders = [rewrite.program.parent, os.environ["PATH"]]
        ran = subprocess.run(
            ["sh", "-ec", re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]],
            cwd=tmp_path,
            env=os.environ | {"PATH": os.pathsep.join(map(str, folders))},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    return run_commands


def test_the_detector_finds_what_pytorch_finds(follow):
    printed = follow("A detector")
    assert ": 1 delegate for" in printed
    assert "input frame: u8[1,256,256,3]" in printed
    assert re.search(r"^cup .* overlap 0\.9", printed, re.MULTILINE)
    matched, wanted, others = map(int, re.search(r"finds (\d+) of PyTorch's (\d+) .* and (\d+) that", printed).groups())
    assert matched == wanted >= 2
    assert others == 0


def test_the_wake_word_hears_what_pytorch_hears(follow):
    printed = follow("A streaming wake word")
    assert "left on the host" not in printed
    assert "kept as integers" in printed
    assert int(re.search(r"program: (\d+) of 10 words", printed)[1]) >= 9
    assert float(re.search(r"alike in ([\d.]+)%", printed)[1]) >= 98


def test_the_decoder_writes_what_pytorch_would(follow):
    printed = follow("A decoder with a cache")
    assert ": 1 delegate for" in printed
    assert "aten::index_put_" in printed
    first, near = map(int, re.search(r"Of 12 tokens, (\d+) are .* and (\d+) among", printed).groups())
    assert first >= 9
    assert near == 12
