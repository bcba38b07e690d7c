"""When the machine, a tool or another program gets in the way, nothing is lost and nothing is left half written."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

HOST = ["--target", "host"]
FLOAT = ["--target", "TOSA-1.0+FP"]
U55 = ["--target", "ethos-u55"]
EVERY_OUTPUT = ["-o", "out.pte", "--report", "out.json", "--header", "out.h", "--artifacts", "kept"]
NOBODY = 65534


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def adding(number, size=4):
    return f"(x: f32[{size}]) -> add(x, f32[{size}]{{{number}}})"


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)


@pytest.fixture
def start(rewrite, tmp_path):
    """Starts the program in `tmp_path`, and doesn't wait for it."""
    started = []

    def start_process(*arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path, "text": True} | options
        started.append(subprocess.Popen([rewrite.program, *arguments], **options))
        return started[-1]

    # A shell ignores Ctrl-C in what it runs in the background, and children would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield start_process
    signal.signal(signal.SIGINT, inherited)
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def earlier(rewrite, tmp_path):
    """The folder after a compile with every output. `model.rir` is now another model."""
    (tmp_path / "model.rir").write_text(adding(1))
    rewrite("compile", "model.rir", *FLOAT, *EVERY_OUTPUT)
    (tmp_path / "model.rir").write_text(adding(2, size=8))
    return contents(tmp_path)


def test_disk_that_fills_at_a_later_output(earlier, start, tmp_path):
    room = 2 * len(earlier["kept/delegate_0.tosa"])
    process = start(
        *["compile", "model.rir", *FLOAT, *EVERY_OUTPUT],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert process.communicate()[1].startswith("out.h: error: cannot write the file")
    assert process.returncode == 1
    assert contents(tmp_path) == earlier


def test_full_device(earlier, rewrite, tmp_path):
    (tmp_path / "full.pte").symlink_to("/dev/full")
    ran = rewrite("compile", "model.rir", *FLOAT, "-o", "full.pte", "--report", "out.json", status=1)
    assert ran.stderr == "full.pte: error: cannot write the file: No space left on device\n"
    assert contents(tmp_path) == earlier


def test_standard_output_on_a_full_device(earlier, start):
    with Path("/dev/full").open("w") as full:
        process = start("show", "out.pte", stdout=full)
    assert "No space left on device" in process.communicate()[1]
    assert process.returncode == 1


def test_missing_folder_for_the_last_output(earlier, rewrite, tmp_path):
    ran = rewrite("compile", "model.rir", *FLOAT, *EVERY_OUTPUT[2:], "-o", "nowhere/out.pte", status=1)
    assert ran.stderr.startswith("nowhere/out.pte: error: cannot write the file: No such")
    assert contents(tmp_path) == earlier


def test_read_only_folder(earlier, rewrite, start, tmp_path):
    # Root may write anywhere, and another user may not be able to reach the program where it is.
    shutil.copy(rewrite.program, tmp_path / "rewrite")
    before = contents(tmp_path)
    tmp_path.chmod(0o555)
    process = start(
        *["compile", "model.rir", *FLOAT, "-o", "out.pte"],
        executable="./rewrite",
        user=NOBODY if os.geteuid() == 0 else None,
    )
    message = process.communicate()[1]
    tmp_path.chmod(0o700)
    assert "out.pte: error: cannot write the file: Permission denied\n" in message
    assert process.returncode == 1
    assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_permissions(earlier, rewrite, tmp_path):
    (tmp_path / "out.pte").chmod(0o600)
    rewrite("compile", "model.rir", *FLOAT, "-o", "out.pte")
    assert (tmp_path / "out.pte").read_bytes() != earlier["out.pte"]
    assert (tmp_path / "out.pte").stat().st_mode & 0o777 == 0o600


def test_closed_pipe(earlier, rewrite, start, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    process = start("compile", "model.rir", *FLOAT, *EVERY_OUTPUT, stdout=writing)
    os.close(writing)
    assert process.communicate()[1] == ""
    assert process.returncode == -signal.SIGPIPE
    written = contents(tmp_path)
    rewrite("compile", "model.rir", *FLOAT, *EVERY_OUTPUT)
    assert written == contents(tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=lambda stop: stop.name)
def test_interruption_while_writing(stop, start, tmp_path):
    size = 1 << 26
    (tmp_path / "model.rir").write_text(f"() -> f32[{size}]{{1}}")
    (tmp_path / "out.rwb").write_text("earlier")
    process = start("opt", "model.rir", "-o", "out.rwb")
    while process.poll() is None and not any(tmp_path.glob(".rewrite-*")):
        time.sleep(0.001)
    process.send_signal(stop)
    process.communicate()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.rir", "out.rwb"]
    # On a busy machine, the signal may come too late to stop it.
    written = (tmp_path / "out.rwb").stat().st_size
    assert written > 4 * size or (written, process.returncode) == (len("earlier"), -stop)
    (tmp_path / "out.rwb").unlink()


@pytest.fixture
def compiling_with_vela(start, tmp_path):
    """A compile whose Vela has started and never ends, and that one's process id. The folder must not change."""
    (tmp_path / "model.rir").write_text("(x: i8[1,4,6,6]) -> clamp(x, -5, 90)")
    (tmp_path / "out.pte").write_text("earlier")
    (tmp_path / "vela").write_text("#!/bin/sh\necho $$ > vela.draft\nmv vela.draft vela.id\nexec sleep 600\n")
    (tmp_path / "vela").chmod(0o755)
    (tmp_path / "temporary").mkdir()
    before = contents(tmp_path)
    environment = os.environ | {"TMPDIR": str(tmp_path / "temporary")}
    process = start("compile", "model.rir", *U55, "--vela", "./vela", *EVERY_OUTPUT, env=environment)
    wait_until((tmp_path / "vela.id").exists, process)
    vela = int((tmp_path / "vela.id").read_text())
    (tmp_path / "vela.id").unlink()
    yield process, vela
    assert contents(tmp_path) == before
    assert not list((tmp_path / "temporary").iterdir())


def test_interruption_while_vela_runs(compiling_with_vela):
    process, vela = compiling_with_vela
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert not Path(f"/proc/{vela}").exists()


def test_killed_vela(compiling_with_vela, tmp_path):
    process, vela = compiling_with_vela
    os.kill(vela, signal.SIGKILL)
    assert "error: Vela was killed" in process.communicate()[1]
    assert process.returncode == 1
    # The report says so too, and is the only file that may be left.
    assert "Vela was killed" in (tmp_path / "out.json").read_text()
    (tmp_path / "out.json").unlink()


def test_compiles_at_once_into_one_folder(rewrite, start, tmp_path):
    numbers = range(4)
    for number in numbers:
        (tmp_path / f"{number}.rir").write_text(adding(number + 1, size=1 << 18))
    (tmp_path / "out").mkdir()
    outputs = [(number, name) for number in numbers for name in (f"{number}.pte", "shared.pte")]
    processes = [start("compile", f"{number}.rir", *HOST, "-o", f"out/{name}") for number, name in outputs]
    assert [process.wait() for process in processes] == [0] * len(outputs)

    written = contents(tmp_path / "out")
    assert written.pop("shared.pte") in written.values()
    for number in numbers:
        rewrite("compile", f"{number}.rir", *HOST, "-o", "alone.pte")
        assert written.pop(f"{number}.pte") == (tmp_path / "alone.pte").read_bytes()
    assert written == {}


@pytest.mark.parametrize("target", ["ethos-u55", "vgf"])
def test_artifacts_of_another_compile_are_not_run(target, rewrite, tmp_path):
    np.savez(tmp_path / "x.npz", np.full(4, 100, np.int8))
    for name, high in [("first", 90), ("second", 50)]:
        (tmp_path / "model.rir").write_text(f"(x: i8[4]) -> clamp(x, -5, {high})")
        rewrite("compile", "model.rir", "--target", target, "-o", f"{name}.pte", "--artifacts", "kept")
    options = ["--input", "x.npz", "--artifacts", "kept"]
    assert rewrite("run", "second.pte", *options).stdout == "i8[4]{50}\n"
    assert "kept for another program" in rewrite("run", "first.pte", *options, status=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["compile", "model.rir", *FLOAT, "-o", "./model.rir"],
        ["compile", "model.rir", *FLOAT, "-o", "symbolic.pte"],
        ["compile", "model.rir", *FLOAT, "-o", "hard.pte"],
        ["compile", "model.rir", *FLOAT, "-o", "out.pte", "--header", "symbolic.h"],
        ["compile", "model.rir", *FLOAT, "-o", "out.pte", "--report", "symbolic.json"],
        ["compile", "delegate_0.rwb", "--target", "exynos-e9955", "-o", "out.pte", "--artifacts", "."],
        ["opt", "model.rir", "-o", "model.rir"],
        ["run", "model.rir", "--input", "x.npz", "-o", "x.npz"],
        ["show", "model.rir", "-o", "symbolic.dot"],
    ],
    ids=" ".join,
)
def test_output_that_names_an_input(arguments, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(adding(1))
    np.savez(tmp_path / "x.npz", np.ones(4, np.float32))
    rewrite("opt", "model.rir", "-o", "delegate_0.rwb")
    (tmp_path / "hard.pte").hardlink_to(tmp_path / "model.rir")
    for extension in ("pte", "h", "json", "dot"):
        (tmp_path / f"symbolic.{extension}").symlink_to("model.rir")
    before = contents(tmp_path)
    assert "would overwrite this input" in rewrite(*arguments, status=1).stderr
    assert contents(tmp_path) == before


def test_model_that_is_saved_over_while_it_is_read(rewrite, start, tmp_path):
    size = 1 << 16
    (tmp_path / "model.rir").write_text(adding(1, size))
    rewrite("opt", "model.rir", "-o", "model.rwb")
    np.save(tmp_path / "x.npy", np.ones(size, np.float32))
    os.mkfifo(tmp_path / "pipe")
    process = start("run", "model.rwb", "--input", "pipe", "-o", "y.npz")
    with (tmp_path / "pipe").open("wb") as pipe:  # this returns once the model is mapped
        os.truncate(tmp_path / "model.rwb", 0)
        pipe.write((tmp_path / "x.npy").read_bytes())
    assert "an input file was cut short" in process.communicate()[1]
    assert process.returncode == 1
    assert not (tmp_path / "y.npz").exists()
