"""Executes the examples in the manual.

A block marked `file=NAME` is written to that file. A `rules` or `target` block without a name must load and pass its
tests. In a `console` block, each `$ rewrite` line is run, and must print the lines under it, where `...` stands for any
text; the block says `fails` if its commands exit with 1.
"""

import json
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

PROJECT = Path(__file__).resolve().parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shown_as(expected, printed):
    pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", expected, flags=re.MULTILINE)))
    return re.fullmatch(pattern, printed, re.DOTALL)


def run_console(rewrite, text, status):
    for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, _, expected = entry.partition("\n")
        program, *arguments = shlex.split(command)
        assert program == "rewrite"
        ran = rewrite(*arguments, status=status)
        assert shown_as(expected, ran.stderr + ran.stdout), f"{command}\nprinted:\n{ran.stderr}{ran.stdout}"


def run_page(rewrite, page):
    (rewrite.folder / "examples").symlink_to(PROJECT / "examples")
    for language, marks, text in BLOCK.findall(page.read_text()):
        if marks.startswith(" file="):
            (rewrite.folder / marks.removeprefix(" file=")).write_text(text)
        elif language in ("rules", "target"):
            (rewrite.folder / f"block.{language}").write_text(text)
            rewrite("targets", *(["block.target"] if language == "target" else ["--rules", "block.rules"]))
            if re.search("^(test|example) ", text, re.MULTILINE):
                rewrite("test", f"block.{language}")
        elif language == "rir":
            (rewrite.folder / "block.rir").write_text(text)
            rewrite("show", "block.rir")
        elif language == "console":
            run_console(rewrite, text, status=int("fails" in marks))


def assert_is_pytorchs_answer(path, model, tolerance):
    expected = np.load(PROJECT / f"examples/tutorial/{model}_expected.npz")["arr_0"]
    np.testing.assert_allclose(np.load(path)["arr_0"], expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("page", [p for p in PAGES if p.stem not in ("tutorial", "add-a-chip")], ids=lambda p: p.stem)
def test_examples_run(rewrite, page):
    run_page(rewrite, page)


def test_the_tutorial_gives_pytorchs_answers(rewrite, tmp_path):
    run_page(rewrite, PROJECT / "docs/tutorial.md")
    rewrite("run", "pooled.pte", "--input", "examples/tutorial/pooled.npz", "-o", "pooled.npz")
    assert_is_pytorchs_answer(tmp_path / "pooled.npz", "pooled", 1e-5)
    options = ["--rules", "soft_gate.rules", "--target", "ethos-u55", "--quantize", "int8", "--artifacts", "kept"]
    rewrite("compile", "examples/tutorial/gated.pt2", *options, "-o", "gated.pte")
    rewrite("run", "gated.pte", "--artifacts", "kept", "--input", "examples/tutorial/gated.npz", "-o", "gated.npz")
    assert_is_pytorchs_answer(tmp_path / "gated.npz", "gated", 0.03)


def test_the_made_up_chip_gives_pytorchs_answer(rewrite, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PROJECT / "python"))
    run_page(rewrite, PROJECT / "docs/add-a-chip.md")
    assert_is_pytorchs_answer(tmp_path / "scores.npz", "mobilenet_v2", 1e-4)
    assert_is_pytorchs_answer(tmp_path / "board.npz", "mobilenet_v2", 1e-4)
    payload = (tmp_path / "kept/delegate_0.payload").read_bytes()
    assert payload.startswith(b"WREN")
    assert payload in (tmp_path / "board.pte").read_bytes()
    assert len((tmp_path / "wren.target").read_text().splitlines()) < 60
    assert "clamped_conv" in (tmp_path / "wren.dot").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_the_list_of_operators_is_current(rewrite):
    listed = subprocess.run([PROJECT / "scripts/list-operators", rewrite.program], capture_output=True, text=True)
    assert listed.stdout == (PROJECT / "docs/operators.md").read_text(), "run scripts/list-operators to update it"


def test_the_editor_grammar_knows_every_declaration():
    grammar = json.loads((PROJECT / "editors/rewrite.tmLanguage.json").read_text())
    keywords = [re.compile(rule["match"]) for rule in grammar["patterns"] if "match" in rule]
    files = [*PROJECT.glob("patterns/rules/**/*.rules"), *PROJECT.glob("targets/descriptors/*.target")]
    for line in (line for file in files for line in file.read_text().splitlines() if line[:1].isalpha()):
        assert any(keyword.match(line) for keyword in keywords), line
