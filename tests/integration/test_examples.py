"""The worked examples of docs/deploying/applications.md, from export to checked results."""

import re

import pytest

import manual

pytestmark = pytest.mark.long


def the_detector_finds_what_pytorch_finds(printed):
    assert ": 1 delegate for" in printed
    assert "input frame: u8[1,256,256,3]" in printed
    assert re.search(r"^cup .* overlap 0\.9", printed, re.MULTILINE)
    matched, wanted, others = map(int, re.search(r"finds (\d+) of PyTorch's (\d+) .* and (\d+) that", printed).groups())
    assert matched == wanted >= 2
    assert others == 0


def the_wake_word_hears_what_pytorch_hears(printed):
    assert "left on the host" not in printed
    assert "kept as integers" in printed
    assert int(re.search(r"program: (\d+) of 10 words", printed)[1]) >= 9
    assert float(re.search(r"alike in ([\d.]+)%", printed)[1]) >= 98


def the_decoder_writes_what_pytorch_would(printed):
    assert ": 1 delegate for" in printed
    assert "aten::index_put_" in printed
    first, near = map(int, re.search(r"Of 12 tokens, (\d+) are .* and (\d+) among", printed).groups())
    assert first >= 9
    assert near == 12


CHECKS = {
    "A detector": the_detector_finds_what_pytorch_finds,
    "A streaming wake word": the_wake_word_hears_what_pytorch_hears,
    "A decoder with a cache": the_decoder_writes_what_pytorch_would,
}


@pytest.mark.parametrize("block", manual.blocks_marked("example"), ids=str)
def test_a_worked_example(rewrite, block):
    check = CHECKS[block.heading]
    check(manual.Reader(rewrite).follow(block))
