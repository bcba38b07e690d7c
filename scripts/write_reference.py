#!/usr/bin/env python3
"""Writes the pages of docs/reference that follow from the program's help and from comments in the source.

A test fails when one of them is out of date. The table of operators takes longer, and has scripts/list-operators.
"""

import argparse
import ast
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
REFERENCE = PROJECT / "docs/reference"
RULES = PROJECT / "patterns/rules"
# The doc comment above a declaration, which may be a family's.
DOC = r"(?P<doc>(?:^///.*\n)*)(?:^for .*\n(?: .*\n)*)?"


def printed(program: Path, *arguments: str) -> str:
    text = subprocess.run([program, *arguments], capture_output=True, text=True, check=True).stdout
    return "\n".join(["```text", *(line.rstrip() for line in text.splitlines()), "```"])


def prose(comment: str) -> str:
    return re.sub(r"(?m)^/+ ?", "", comment).strip()


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("\n", " ").replace("|", r"\|") for cell in cells) + " |"


def table(columns: list[str], rows: list[str]) -> str:
    return "\n".join([row(*columns), "|---" * len(columns) + "|", *rows])


def link(path: Path) -> str:
    return f"[{path.name}](../../{path.relative_to(PROJECT).as_posix()})"


def opening(title: str, source: str) -> str:
    return f"# {title}\n\n`scripts/write_reference.py` generates this page from {source}."


def commands(program: Path) -> Iterator[str]:
    yield opening("Commands and options", "what `--help` prints")
    yield (overview := printed(program, "--help"))
    for verb in re.findall(r"(?m)^  (\w+)", overview):
        yield from (f"## {verb}", printed(program, verb, "--help"))


def capabilities(text: str) -> list[str]:
    found = re.finditer(rf"(?m){DOC}^(?P<kind>feature|setting) (?P<name>.*)", text)
    return [row(f"`{each['name']}`", each["kind"], prose(each["doc"])) for each in found]


def targets(program: Path) -> Iterator[str]:
    yield opening("Targets, features and settings", "`rewrite targets` and the comments of the declarations")
    yield from ("## Targets", printed(program, "targets"), "## Features and settings")
    yield "Rules ask about these, and the [descriptors](../../targets/descriptors) say which each target has."
    common = RULES / "features.rules"
    sections = re.findall(r"(?m)^// (.*)\.\n((?:.+\n)+)", common.read_text())
    for path in sorted([*RULES.rglob("*.rules"), *PROJECT.glob("targets/descriptors/*.target")]):
        if path not in (common, RULES / "version_1.rules"):
            sections.append((f"Declared in {link(path)}", path.read_text()))
    for heading, text in sections:
        if rows := capabilities(text):
            yield from (f"### {heading}", table(["Name", "Kind", "Meaning"], rows))


def workarounds(text: str) -> Iterator[str]:
    for condition, rules in re.findall(r"(?ms)^phase workaround if (.*?)\n(.*?)(?=^phase |\Z)", text):
        for rule in re.finditer(rf"(?m){DOC}^rule (?P<name>\w+)", rules):
            yield row(f"`{rule['name']}`", f"`{condition}`", prose(rule["doc"]))


def vela_faults() -> Iterator[str]:
    yield opening("Vela's faults", "the comments of the workarounds and of their test graphs")
    yield (
        "Use it to see which valid graphs Vela 5.1 and 5.2 compile wrongly, as judged by a simulator, and how each is\n"
        "avoided. There may be others, so [every command stream is checked](../deploying/chips.md#ethos-u). The usual\n"
        "remedy is a *fence*, a copy across which Vela merges nothing. A descriptor that `lacks` a rule's feature\n"
        "switches that rule off."
    )
    for path in sorted(RULES.glob("workaround/*.rules")):
        text = path.read_text()
        if rows := list(workarounds(text)):
            yield f"## The rules in {link(path)}"
            yield prose(text.partition("\nversion ")[0])
            yield table(["Rule", "Applies if", "Why"], rows)
    yield "## Graphs that show the faults"
    rows = []
    for path in sorted(PROJECT.glob("tests/fixtures/miscompiled/*.rir")):
        options, _, fault = prose(path.read_text().splitlines()[0]).partition(": ")
        rows.append(row(link(path), f"`{options}`", fault[0].upper() + fault[1:]))
    yield table(["Graph", "Options", "What goes wrong"], rows)


def outline(definition: ast.FunctionDef | ast.ClassDef, lines: list[str]) -> list[str]:
    """Its signature, docstrings and public members as the source has them, without its code."""
    kept = lines[definition.lineno - 1 : definition.body[0].end_lineno]
    for member in definition.body[1:] if isinstance(definition, ast.ClassDef) else ():
        if isinstance(member, ast.FunctionDef):
            kept += [] if member.name.startswith("_") else ["", *outline(member, lines)]
        elif not lines[member.lineno - 1].lstrip().startswith("_"):
            kept += [line.partition(" = field(")[0] for line in lines[member.lineno - 1 : member.end_lineno]]
    return kept


def python() -> Iterator[str]:
    yield opening("Python API", "the package's docstrings")
    package = PROJECT / "python/rewrite"
    imports = re.findall(r"(?m)^from rewrite\.(\w+) import (.*)", (package / "__init__.py").read_text())
    modules = {name: module for module, names in imports for name in names.split(", ")}
    for name in sorted(modules, key=lambda name: (name[0].isupper(), name)):
        source = (package / f"{modules[name]}.py").read_text()
        for each in ast.parse(source).body:
            if isinstance(each, ast.FunctionDef | ast.ClassDef) and each.name == name:
                yield from (f"## {name}", "\n".join(["```python", *outline(each, source.splitlines()), "```"]))


def pages(program: Path) -> dict[str, str]:
    parts = {
        "commands": commands(program),
        "targets": targets(program),
        "vela-faults": vela_faults(),
        "python": python(),
    }
    return {f"{name}.md": "\n\n".join(paragraphs) + "\n" for name, paragraphs in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROJECT / "build/rewrite", help="in place of build/rewrite")
    parser.add_argument("--folder", type=Path, default=REFERENCE, help="in place of docs/reference")
    arguments = parser.parse_args()
    for name, text in pages(arguments.program.resolve()).items():
        (arguments.folder / name).write_text(text)


if __name__ == "__main__":
    main()
