"""`rewrite fmt`."""

import random
import re
import shutil

import pytest

TIDY = """\
// A file in the style.
version 1

/// Halves.
fn halved(n: int, steps: int[]? = none) -> float =
  n / 2.0 if steps == none && -n < 0
  else total(steps[1:-1]) ** -1  // a remark

for outer in [cos, abs]
rule even priority -2 within 1e-6:
  outer(only neg(x))
  // Why.
  if !is_integer(x)
     || x.rank in 0..2
    else "it may overflow"
  let sizes = [n for n in x.shape
               if n > 1]
  => outer(view(x, sizes))
       .view(x.shape)
example (x: f32[2,3], y: i8[2] = {random 1 in -9..9})
  z = concat([x, f32[1,3]{1, -2, 3}], 0)
  -> outer(neg(x)),
     permute(z, [1,0])

test even with "fast", "lanes" = 4:
  given  (x: f32[2]) a = neg(x)  b = abs(a) -> b
  expect (x: f32[2])
    -> abs(x)

target "chip" extends "tosa":
  features fast

  limit any: rank <= 4        "it has four axes"
  limit tosa.add: a.size < 64 "it has 64 lanes"
  limit tosa.sub: false
    "it can't subtract"
  // limit tosa.mul: false "it couldn't multiply"

target "+empty":
"""
TOKEN = re.compile(r'//[^\n]*|"[^"\n]*"|[\w.]+|\S')


def formatted(rewrite, text):
    path = rewrite.folder / "my.rules"
    path.write_bytes(text.encode())
    rewrite("fmt", path)
    assert rewrite("fmt", "--check", path).stdout == ""
    return path.read_bytes().decode()


def respaced(text, seed):
    """Other indentation, and more space beside spaces, commas and brackets."""
    choose = random.Random(seed).choice

    def spaced(match):
        piece = match[0]
        if piece.startswith("\n"):
            return "\n" + choose(["", " ", "\t", "       "])
        return piece + choose(["", "  ", "\t"]) if len(piece) == 1 else piece

    return re.sub(r'//[^\n]*|"[^"\n]*"|\n *|[ ,(\[]', spaced, text)


@pytest.mark.parametrize(
    "untidy",
    [
        TIDY,
        respaced(TIDY, 1),
        re.sub(r"(?m)^ +", "", TIDY),
        re.sub(r" (=>|->|==|&&|\*\*|=|/|<=) ", r"\1", TIDY),
        "\ufeff" + TIDY.replace("\n", " \r\n"),
        TIDY.replace("\n", "\r"),
        "\n\n" + TIDY.replace("\n\n", "\n\n\n").replace("\n  let", "\n\n  let") + "\n\n",
        TIDY.rstrip(),
    ],
    ids=["tidy", "spaces", "flush", "cramped", "windows", "cr", "blank lines", "no last newline"],
)
def test_there_is_one_style(rewrite, untidy):
    assert formatted(rewrite, untidy) == TIDY


@pytest.mark.parametrize(
    ("long", "broken"),
    [
        ("rule r: neg(A) if A.rank > 1 => A", "rule r:\n  neg(A) if A.rank > 1\n  => A"),
        ("fn f(A):\n  let y = A let z = y\n  => z", "fn f(A):\n  let y = A\n  let z = y\n  => z"),
        ("fn f(A) =\n  g(A, h(A, 1), 2, A)", "fn f(A) =\n  g(A, h(A, 1), 2,\n    A)"),
        ("fn f(A) =\n  A if A > 0 else -A", "fn f(A) =\n  A if A > 0\n  else -A"),
        # At the start of a line, this `if` would be a guard.
        ("fn f(A) =\n  A + A + 100000000000 if A else 0", "fn f(A) =\n  A + A\n  + 100000000000 if A else 0"),
    ],
)
def test_long_lines_are_broken(rewrite, long, broken):
    assert formatted(rewrite, long.replace("A", "a" * 48)) == broken.replace("A", "a" * 48) + "\n"


def test_a_long_constant_fills_lines(rewrite):
    text = "rule r: neg(x) => x\nexample () -> neg(f32[50000]{" + ", ".join(map(str, range(50000))) + "})"
    lines = formatted(rewrite, text).splitlines()
    assert all(110 < len(line) <= 120 for line in lines[3:-1])
    assert TOKEN.findall("\n".join(lines)) == TOKEN.findall(text)


def test_shipped_files_come_back_from_any_spacing(rewrite, project, tmp_path):
    for folder in ("patterns/rules", "targets/descriptors"):
        shutil.copytree(project / folder, tmp_path / "all" / folder)
    files = sorted([*tmp_path.rglob("*.rules"), *tmp_path.rglob("*.target")])
    shipped = [file.read_text() for file in files]
    rewrite("fmt", "all")
    tidy = [file.read_text() for file in files]
    assert [TOKEN.findall(text) for text in tidy] == [TOKEN.findall(text) for text in shipped]
    for seed, file in enumerate(files):
        file.write_text(respaced(file.read_text(), seed))
    assert len(rewrite("fmt", "all").stdout.splitlines()) == len(files)
    assert [file.read_text() for file in files] == tidy


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("rule r:\nneg(x => x", "bad.rules:2:7: error: expected `,` or `)`"),
        ('target "t":\nlimit any: true', "expected the reason"),
        ("rule r: neg(x) => x\nexample (x: f32[2]) -> neg(x", "bad.rules:2:27: error: this bracket is not closed"),
        ("rule r: neg(x) => x\nexample (x: f32[2)) -> x", "closes no bracket"),
        ("rule r: neg(x) => x\nexample (x: f32[2]) -> x # why", "a comment starts with `//`"),
        ("version 99", "format version 99"),
    ],
)
def test_a_wrong_file_is_left_alone_and_the_others_are_formatted(rewrite, tmp_path, text, said):
    (tmp_path / "bad.rules").write_text(text)
    (tmp_path / "good.rules").write_text("fn one( )=1")
    assert said in rewrite("fmt", "bad.rules", "good.rules", status=1).stderr
    assert (tmp_path / "bad.rules").read_text() == text
    assert (tmp_path / "good.rules").read_text() == "fn one() = 1\n"


def test_check_names_the_files_of_a_folder_and_changes_none(rewrite, tmp_path):
    for name in ("b/deep/é x.rules", "a.TARGET", "notes.txt", ".git/c.rules"):
        (tmp_path / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "src" / name).write_text("fn one( )=1")
    (tmp_path / "src/empty.rules").touch()
    assert rewrite("fmt", "--check", "src", status=1).stdout == "src/a.TARGET\nsrc/b/deep/é x.rules\n"
    assert (tmp_path / "src/a.TARGET").read_text() == "fn one( )=1"
    assert "missing.rules: error: cannot read" in rewrite("fmt", "missing.rules", status=1).stderr
