"""Keeps the manual true: its blocks run, its links lead somewhere, and its generated pages are current.

The blocks of a page run in order, in one folder. An `sh` or `python` block must succeed, and a `rules`, `target` or
`rir` block must load and pass its tests. In a `console` block, each command after `$` must print the lines under it,
where `...` stands for any text. One mark may follow the language:

    file=NAME  The block is written to that file, for a later command to use.
    fails      The commands of a `console` block exit with 1.
    long       It needs PyTorch or takes minutes, so it runs by itself under `scripts/test --long`.
    checkout   It builds or installs, so it runs there too, in a copy of the source with a new Python environment.
    example    It is a worked example, whose results test_examples.py checks.
    ci         Each line is a step of .ci/run, which this test is a part of.
    root       Each command starts with `sudo`. Only these are never run.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import manual
from manual import GENERATED, OPERATORS, PAGES, PROJECT, WRITTEN, name_of

MOST_WRITTEN_WORDS = 20_000
RUN_APART = {"sh": ("long", "checkout", "example", "ci", "root"), "console": ("long",), "python": ("long",)}
RULES_TUTORIAL = PROJECT / "docs/writing-rules/tutorial.md"
CHIP_TUTORIAL = PROJECT / "docs/adding-a-chip/tutorial.md"


def run_page(rewrite, page):
    reader = manual.Reader(rewrite)
    for block in manual.blocks_of(page):
        if block.mark not in RUN_APART.get(block.language, ()):
            reader.follow(block)


def commands_in(block):
    return [line.partition("#")[0].strip() for line in block.text.replace("\\\n", "").splitlines()]


def source_files():
    tops = [path for path in PROJECT.iterdir() if not path.name.startswith(("build", "."))]
    paths = [path for top in tops for path in (top, *top.rglob("*")) if "__pycache__" not in path.parts]
    return [name_of(path) for path in paths if path.is_file()]


def assert_is_pytorchs_answer(path, model, tolerance):
    expected = np.load(PROJECT / f"examples/tutorial/{model}_expected.npz")["arr_0"]
    np.testing.assert_allclose(np.load(path)["arr_0"], expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("page", WRITTEN, ids=name_of)
def test_no_command_escapes_the_tests(page):
    blocks = list(manual.blocks_of(page))
    assert len(re.findall(r"(?m)^[ >]*(?:```|~~~)", page.read_text())) == 2 * len(blocks), (
        "a block is indented or has other fences"
    )
    for index, block in enumerate(blocks):
        if block.mark.startswith("file="):
            later = "".join(each.text for each in blocks[index:] if each.language in RUN_APART)
            assert block.mark.removeprefix("file=") in later, f"{block}: no command uses the file"
        elif block.language in RUN_APART:
            assert block.mark in ("", "fails", *RUN_APART[block.language]), block
            assert block.language != "console" or block.text.startswith("$ "), block
        else:
            assert block.language in ("rules", "target", "rir", "text", "lua"), block
            assert not re.search(r"(?m)^(\$|rewrite|python3?|pip|cmake|sudo|\w+/[\w/-]+)( |$)", block.text), block


def test_only_commands_that_need_root_are_exempt():
    for block in manual.blocks_marked("root"):
        assert all(command.startswith("sudo ") for command in commands_in(block)), block
    steps = re.findall(r"(?m)^step (.*)", (PROJECT / ".ci/run").read_text())
    for block in manual.blocks_marked("ci"):
        assert set(commands_in(block)) <= set(steps), block


@pytest.mark.parametrize("page", [p for p in WRITTEN if p not in (RULES_TUTORIAL, CHIP_TUTORIAL)], ids=name_of)
def test_the_blocks_of_a_page_run(rewrite, page):
    run_page(rewrite, page)


@pytest.mark.long
@pytest.mark.parametrize("block", manual.blocks_marked("long"), ids=str)
def test_a_long_block_runs(rewrite, block, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_VENV", sys.prefix)
    monkeypatch.setenv("BENCH_WORK", str(tmp_path / "work"))
    manual.Reader(rewrite).follow(block)


@pytest.mark.long
@pytest.mark.parametrize("block", manual.blocks_marked("checkout"), ids=str)
def test_a_block_runs_in_a_clean_checkout(block, tmp_path):
    checkout = tmp_path / "checkout"
    for name in source_files():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, checkout / name)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    # What goes to `~` stays in the test's folder, while pip and ccache keep their settings and caches.
    text = block.text.replace("~/", '"$TEST_HOME"/')
    environment = {
        "PATH": f"{tmp_path / 'venv/bin'}{os.pathsep}{os.environ['PATH']}",
        "TEST_HOME": str(tmp_path),
        # With these, the compiler cache knows the files from the build in this tree.
        "CCACHE_BASEDIR": str(checkout),
        "CXX": os.environ.get("CXX", "c++"),
        "SKBUILD_BUILD_DIR": "build-wheel",
    }
    manual.execute(["bash", "-ec", text], checkout, environment)


def test_the_tutorial_gives_pytorchs_answers(rewrite, tmp_path):
    run_page(rewrite, RULES_TUTORIAL)
    rewrite("run", "pooled.pte", "--input", "examples/tutorial/pooled.npz", "-o", "pooled.npz")
    assert_is_pytorchs_answer(tmp_path / "pooled.npz", "pooled", 1e-5)
    options = ["--rules", "soft_gate.rules", "--target", "ethos-u55", "--quantize", "int8", "--artifacts", "kept"]
    rewrite("compile", "examples/tutorial/gated.pt2", *options, "-o", "gated.pte")
    rewrite("run", "gated.pte", "--artifacts", "kept", "--input", "examples/tutorial/gated.npz", "-o", "gated.npz")
    assert_is_pytorchs_answer(tmp_path / "gated.npz", "gated", 0.03)


def test_the_made_up_chip_gives_pytorchs_answer(rewrite, tmp_path):
    run_page(rewrite, CHIP_TUTORIAL)
    assert_is_pytorchs_answer(tmp_path / "scores.npz", "mobilenet_v2", 1e-4)
    assert_is_pytorchs_answer(tmp_path / "board.npz", "mobilenet_v2", 1e-4)
    payload = (tmp_path / "kept/delegate_0.payload").read_bytes()
    assert payload.startswith(b"WREN")
    assert payload in (tmp_path / "board.pte").read_bytes()
    assert len((tmp_path / "wren.target").read_text().splitlines()) < 60
    assert "clamped_conv" in (tmp_path / "wren.dot").read_text()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", manual.FENCED.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in map(manual.anchor_of, manual.headings_in(linked.read_text())), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    index = PROJECT / "docs/README.md"
    listed = {index.parent / path for path in re.findall(r"\]\((.*?)\)", index.read_text())}
    assert set(PAGES) - listed == {PROJECT / "README.md", index}


def test_the_pages_that_the_source_names_exist():
    texts = {name: (PROJECT / name).read_text(errors="replace") for name in source_files()}
    named = {(name, page) for name, text in texts.items() for page in re.findall(r"\bdocs/[\w/.-]+\.(?:md|json)", text)}
    assert named
    assert {(name, page) for name, page in named if not (PROJECT / page).exists()} == set()


def test_the_written_pages_stay_short():
    assert sum(len(page.read_text().split()) for page in WRITTEN) <= MOST_WRITTEN_WORDS


def test_the_generated_pages_are_current(rewrite, tmp_path):
    script = PROJECT / "scripts/write_reference.py"
    subprocess.run([sys.executable, script, "--program", rewrite.program, "--folder", tmp_path], check=True)
    for page in set(GENERATED) - {OPERATORS}:
        assert page.read_text() == (tmp_path / page.name).read_text(), "run scripts/write_reference.py"


def test_the_list_of_operators_is_current(rewrite):
    listed = subprocess.run([PROJECT / "scripts/list-operators", rewrite.program], capture_output=True, text=True)
    assert listed.stdout == OPERATORS.read_text(), "run scripts/list-operators to update it"


def test_the_editor_grammar_knows_every_declaration():
    grammar = json.loads((PROJECT / "editors/rewrite.tmLanguage.json").read_text())
    keywords = [re.compile(rule["match"]) for rule in grammar["patterns"] if "match" in rule]
    files = [*PROJECT.glob("patterns/rules/**/*.rules"), *PROJECT.glob("targets/descriptors/*.target")]
    for line in (line for file in files for line in file.read_text().splitlines() if line[:1].isalpha()):
        assert any(keyword.match(line) for keyword in keywords), line
