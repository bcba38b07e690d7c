"""Reads the manual's pages and runs their fenced blocks. test_docs.py says what the marks on a block mean."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
OPERATORS = PROJECT / "docs/reference/operators.md"
GENERATED = [OPERATORS.with_stem(stem) for stem in ("commands", "operators", "python", "targets", "vela-faults")]
WRITTEN = [page for page in PAGES if page not in GENERATED]
FENCED = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    page: Path
    heading: str
    language: str
    mark: str
    text: str

    def __str__(self):
        return f"{name_of(self.page)}#{anchor_of(self.heading)}"


def name_of(page):
    return page.relative_to(PROJECT).as_posix()


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")


def headings_in(text):
    return re.findall(r"(?m)^#+ (.*)", FENCED.sub("", text))


def blocks_of(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        language, _, mark = found[1].partition(" ")
        yield Block(page, headings_in(text[: found.start()])[-1], language, mark, found[2])


def blocks_marked(mark):
    return [block for page in WRITTEN for block in blocks_of(page) if block.mark == mark]


def shown_as(expected, printed):
    pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", expected, flags=re.MULTILINE)))
    return re.fullmatch(pattern, printed, re.DOTALL)


def execute(command, folder, environment, status=0):
    ran = subprocess.run(
        command, cwd=folder, env=os.environ | environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert ran.returncode == status, f"{command[-1]}\nexited with {ran.returncode}:\n{ran.stderr}{ran.stdout}"
    return ran.stderr + ran.stdout


class Reader:
    """Follows the manual in a folder that has the examples, with the program on `PATH`."""

    def __init__(self, rewrite):
        self.rewrite = rewrite
        for name in ("bench", "examples"):
            (rewrite.folder / name).symlink_to(PROJECT / name)
        self.environment = {
            "PATH": f"{rewrite.program.parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(PROJECT / "python"),
            "REWRITE": str(rewrite.program),
        }

    def execute(self, *command, status=0):
        return execute(command, self.rewrite.folder, self.environment, status)

    def follow(self, block):
        """Gives what an `sh` or `python` block prints."""
        if block.mark.startswith("file="):
            (self.rewrite.folder / block.mark.removeprefix("file=")).write_text(block.text)
        elif block.language in ("rules", "target", "rir"):
            self.load(block)
        elif block.language == "console":
            for entry in re.split(r"(?m)^\$ ", block.text)[1:]:
                command, expected = re.split(r"(?<!\\)\n", entry, maxsplit=1)
                printed = self.execute("bash", "-c", command, status=int(block.mark == "fails"))
                assert shown_as(expected, printed), f"{command}\nprinted:\n{printed}"
        elif block.language == "sh":
            return self.execute("bash", "-ec", block.text)
        elif block.language == "python":
            return self.execute("python", "-c", block.text)
        return ""

    def load(self, block):
        name = f"block.{block.language}"
        (self.rewrite.folder / name).write_text(block.text)
        self.rewrite(*{"rules": ["targets", "--rules"], "target": ["targets"], "rir": ["show"]}[block.language], name)
        if re.search("^(test|example) ", block.text, re.MULTILINE):
            self.rewrite("test", name)
