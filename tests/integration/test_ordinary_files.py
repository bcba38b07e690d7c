"""Files as editors, archivers, NumPy and each release of PyTorch write them, and as version 1 of this program did."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
RELEASES = FIXTURES / "releases"
VERSION_1 = FIXTURES / "version_1"
MODEL = "(x: f32[2,3])\n  y = kept.scaled_relu(x, gain: 4.0)\n-> sin(y)\n"
X = np.arange(-2, 4, dtype=np.float32).reshape(2, 3)


def check_results(path):
    with np.load(path) as got, np.load(RELEASES / "expected.npz") as expected:
        assert list(got) == list(expected)
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], rtol=1e-6)


@pytest.mark.parametrize("release", ["2.7", "2.8", "2.9", "2.10", "2.11", "2.12", "2.13", "2.14"])
def test_export_of_each_release(release, rewrite, tmp_path):
    rewrite("run", RELEASES / f"{release}.pt2", "-o", "y.npz")
    check_results(tmp_path / "y.npz")
    rewrite("compile", RELEASES / f"{release}.pt2", "--target", "TOSA-1.0+FP", "-o", "model.pte")


@pytest.mark.parametrize(
    ("release", "named"),
    [("2.6", "PyTorch 2.6.0, with schema version 8.2"), ("2.3", "before 2.7, with schema version 5.1")],
)
def test_export_of_an_old_release(release, named, rewrite):
    assert named in rewrite("show", RELEASES / f"{release}.pt2", status=1).stderr


@pytest.mark.parametrize("top", [".", "unpacked", "unpacked/archive"])
def test_export_that_was_unpacked_and_zipped_again(top, rewrite, tmp_path):
    shutil.unpack_archive(RELEASES / "2.14.pt2", tmp_path / "work/unpacked", "zip")
    rewrite("run", shutil.make_archive(tmp_path / "again", "zip", tmp_path / "work" / top), "-o", "y.npz")
    check_results(tmp_path / "y.npz")


SPELLINGS = {
    "as_kept": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t"),
    "no_final_newline": lambda text: text.rstrip("\n"),
    "last_line_a_comment": lambda text: text + "// größe",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_rules_and_descriptor_of_version_1(spelling, rewrite, tmp_path):
    texts = {name: (VERSION_1 / name).read_text() for name in ("library.rules", "chip.target")}
    for name, text in (texts | {"model.rir": MODEL}).items():
        (tmp_path / name).write_bytes(SPELLINGS[spelling](text).encode())
    assert rewrite("test", "library.rules").stdout == "6 passed, 0 failed\n"
    ran = rewrite("compile", "model.rir", "--target", "chip.target", "-o", "out.rwb")
    assert "a long sine is slow" in ran.stdout
    assert "this chip is made up" in ran.stdout + ran.stderr
    assert b"lanes-64" in (tmp_path / "out.rwb").read_bytes()
    np.save(tmp_path / "x.npy", X)
    rewrite("run", "out.rwb", "--input", "x.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), np.sin(2 * X.clip(0)), rtol=1e-6)


def test_every_rule_that_version_1_shipped_can_be_overridden(rewrite, tmp_path):
    names = (VERSION_1 / "rule_names.txt").read_text().splitlines()[1:]
    assert len(names) == 512
    overrides = "".join(f"override rule {name}: neg(neg(x)) => x\n" for name in names)
    (tmp_path / "all.rules").write_text(f"version 2\n{overrides}")
    (tmp_path / "model.rir").write_text("(x: f32[2]) -> neg(neg(x))")
    assert "neg" not in rewrite("opt", "model.rir", "--rules", "all.rules").stdout


@pytest.mark.parametrize("name", ["program.rir", "program.rwb"])
def test_program_of_version_1(name, rewrite, tmp_path):
    np.savez(tmp_path / "x.npz", X, np.int64(0))
    printed = rewrite("run", VERSION_1 / name, "--input", "x.npz").stdout
    assert printed.startswith("f32[4]{-2.0, -1.0, 1.0, 2.0}\ni64[2,2]{0, 1, 0, 1}\n")


@pytest.mark.parametrize(
    ("verb", "name", "newest"),
    [("show", "program.rir", 2), ("test", "library.rules", 2), ("targets", "chip.target", 2)],
)
def test_text_of_a_newer_version(verb, name, newest, rewrite, tmp_path):
    text = (VERSION_1 / name).read_text().replace("version 1\n", f"version {newest + 1}\nnew syntax ~\n")
    (tmp_path / name).write_text(text)
    message = rewrite(verb, name, status=1).stderr
    assert message.count("error: ") == 1
    assert re.match(rf"{name}:.*format version {newest + 1}, but this program reads versions up to {newest}", message)


@pytest.mark.parametrize("identifier", ["TOSA", "ET12"])
def test_text_whose_comment_spells_the_identifier_of_a_binary_format(identifier, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(f"/// {identifier} is what this is for.\n() -> neg(f32[1]{{2}})")
    assert rewrite("run", "model.rir").stdout == "f32[1]{-2.0}\n"


def test_spaces_other_letters_and_upper_case_in_paths(rewrite, tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles 模型"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    shutil.copy(RELEASES / "2.14.pt2", folder / "le modèle.PT2")
    for source, made in [("PT2", "RIR"), ("RIR", "RWB"), ("RWB", "PTE")]:
        verb = ["compile", "--target", "host"] if made == "PTE" else ["opt"]
        rewrite(*verb, folder / f"le modèle.{source}", "-o", folder / f"le modèle.{made}")
    with (folder / "entrée.NPZ").open("wb") as file:
        np.savez(file, np.cos(np.arange(9.0)).reshape(1, 1, 3, 3), np.array([[False, True, False]]))
    rewrite("run", folder / "le modèle.PTE", "--input", folder / "entrée.NPZ", "-o", folder / "sortie.NPZ")
    check_results(folder / "sortie.NPZ")

    shutil.copy(VERSION_1 / "library.rules", folder / "règles.RULES")
    (folder / "ma puce.TARGET").write_text('import "règles.RULES"\ntarget "puce" extends "ethos-u55":\n', "utf-8")
    (folder / "petit.RIR").write_text("(x: i8[4]) -> clamp(x, -5, 90)")
    outputs = ["-o", folder / "é.PTE", "--report", folder / "é.JSON", "--header", folder / "é.H", "--artifacts", folder]
    rewrite("compile", folder / "petit.RIR", "--target", folder / "ma puce.TARGET", *outputs)
    assert '"schema_version": 1' in (folder / "é.JSON").read_text("utf-8")
    assert (folder / "delegate_0_vela.npz").exists()


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
def test_arrays(save, order, dtype, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text("(x: f32[2,3]) -> x")
    with (tmp_path / "data").open("wb") as file:
        save(file, np.array(X, dtype, order=order))
    assert rewrite("run", "model.rir", "--input", "data").stdout == "f32[2,3]{-2.0, -1.0, 0.0, 1.0, 2.0, 3.0}\n"
