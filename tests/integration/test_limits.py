"""What is past a limit of docs/reference/limits.md is refused by name, long before memory runs out."""

import resource
import struct
import subprocess
import zipfile

import pytest

MEMORY_CAP = 2 << 30
NEGATION = "(x: f32[2]) -> neg(x)"


@pytest.fixture
def capped(rewrite, tmp_path):
    """Runs the program under the memory cap, and gives what it says on standard error."""

    def run(*arguments, status=1):
        ran = subprocess.run(
            [rewrite.program, *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
        )
        assert ran.returncode == status, ran.stderr
        return ran.stderr

    return run


def doubling(times):
    steps = [f"v{i + 1} = concat([v{i}, neg(v{i})], 0)" for i in range(times)]
    return "\n".join(["(x: f32[1])", "v0 = f32[2]{1, 2}", *steps, f"-> add(x, v{times})"])


def repeating(times):
    sums = [f"add(x, aten.repeat(f32[2]{{0, {i + 1}}}, [2000000]))" for i in range(times)]
    return "(x: f32[1]) -> " + ", ".join(sums)


GRAPHS = {
    "rank": (f"(x: f32{[1] * 17}) -> x", "limit of 16"),
    "elements": (f"(x: f32[{2**32},{2**32}]) -> x", "limit of 2^44 elements"),
    "constant": (f"() -> f32[{2**40}]{{1}}", "limit of 8 GiB"),
    "nesting": (f"(x: f32[1]) -> {'neg(' * 100_000}x{')' * 100_000}", "limit of 200"),
    "zeros": (f"(x: f32[1]) -> add(x, aten.zeros([{2**40}]))", "in 32 bits"),
    "repeat": (f"(x: f32[1]) -> add(x, aten.repeat(f32[2]{{1, 2}}, [{2**39}]))", "in 32 bits"),
    "overflow": (f"(x: f32[4]) -> aten.repeat(x, [{2**62}])", "2^44"),
    "results": (f"(x: f32[{2**30}]) -> aten.split.Tensor(x, 1)[0]", "limit of 4194304"),
    "chain_of_folds": (doubling(29), "limit of 2^25 new elements"),
    "many_folds": (repeating(300), "limit of 2^25 new elements"),
    "list_in_a_guard": (f"(x: f32[1,1,5,{2**30}]) -> avg_pool(x, [3,2], [2,2], [2,0], [2,0])", "limit of 4194304"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(name, capped, tmp_path):
    text, limit = GRAPHS[name]
    (tmp_path / "model.rir").write_text(text)
    assert limit in capped("compile", "model.rir", "--target", "host", "-o", "out.pte")


def test_a_large_fill_is_left_for_run_time(capped, tmp_path):
    (tmp_path / "model.rir").write_text(f"(x: f32[1]) -> add(x, aten.sum(aten.ones([{2**30}])))")
    capped("compile", "model.rir", "--target", "host", "-o", "out.pte", status=0)
    assert (tmp_path / "out.pte").stat().st_size < 10_000


def test_a_long_lstm_is_within_the_limits(rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(
        "(x: f32[10000,1,8], h: f32[1,1,4], c: f32[1,1,4], w: f32[16,8], u: f32[16,4], a: f32[16], b: f32[16])"
        " -> aten.lstm.input(x, [h, c], [w, u, a, b], true, 1, 0, false, false, false)"
    )
    assert "1 delegate " in rewrite("compile", "model.rir", "--target=TOSA-1.0+FP", "-o", "out.pte").stdout


@pytest.mark.parametrize("windows", [1, 2])
def test_a_pool_may_have_more_cells_than_a_list(windows, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(f"(x: f32[1,10000000]) -> aten.adaptive_max_pool1d(x, [{windows}])[0]")
    assert "1 delegate " in rewrite("compile", "model.rir", "--target=TOSA-1.0+FP", "-o", "out.pte").stdout


def test_running_out_of_memory_names_the_file(capped, tmp_path):
    (tmp_path / "model.rir").write_text(f"() -> aten.sum(aten.ones([{2**30}]))")
    assert capped("run", "model.rir") == "model.rir: error: out of memory\n"


def test_evaluating_a_huge_tensor(capped, tmp_path):
    (tmp_path / "model.rir").write_text(f"() -> aten.sum(aten.zeros([{2**40}]))")
    assert "limit of 8 GiB" in capped("run", "model.rir")


RULES = {
    "steps": ("rule r: neg(x) if len([0 for a in 0..5000 for b in 0..5000 if false]) == 0 => x", "16777216 steps"),
    "nodes": ("rule r: neg(x) => reduce(sin(s) for i in 0..2 ** 18 carry s = x)", "16777216 steps"),
    "list": ("rule r: neg(x) => view(x, 0..2 ** 40)", "limit of 4194304"),
    "loop": ("rule r: neg(x) => neg(sin(x))", "`r` still fires"),
    "growing_loop": ("rule r: neg(x) => neg(reduce(sin(s) for i in 0..100000 carry s = x))", "`r` still fires"),
    "slow_loop": (
        "rule r: neg(x) if len([0 for a in 0..1000 for b in 0..1000 if false]) == 0 => neg(sin(x))",
        "`r` still fires",
    ),
}


@pytest.mark.parametrize("name", RULES)
def test_rule(name, capped, tmp_path):
    text, limit = RULES[name]
    (tmp_path / "model.rir").write_text(NEGATION)
    (tmp_path / "my.rules").write_text(text)
    assert limit in capped("opt", "model.rir", "--rules", "my.rules")


@pytest.mark.parametrize(("side", "most_levels"), [(1, 40), (1000, 15)], ids=["quick", "slow"])
def test_lowering_that_loops(side, most_levels, capped, tmp_path):
    guard = f"len([0 for a in 0..{side} for b in 0..{side} if false]) == 0"
    (tmp_path / "model.rir").write_text(NEGATION)
    (tmp_path / "my.rules").write_text(f"phase lower\nrule r: neg(x) if {guard} => neg(sin(x))")
    capped("compile", "model.rir", "--target=TOSA-1.0+FP", "--rules=my.rules", "-o", "out.rir", status=0)
    assert 0 < (tmp_path / "out.rir").read_text().count("tosa.sin(") < most_levels


@pytest.mark.parametrize("side", [2000, 5000], ids=["misses", "fails"])
def test_slow_rule_in_a_lowering_that_loops(side, rewrite, tmp_path):
    guard = f"len([0 for a in 0..{side} for b in 0..{side} if false]) == 1"
    (tmp_path / "model.rir").write_text(NEGATION)
    (tmp_path / "my.rules").write_text(
        f"phase lower\nrule slow priority 2: neg(x) if {guard} => x\nrule again priority 1: neg(x) => neg(sin(x))"
    )
    rewrite("compile", "model.rir", "--target=TOSA-1.0+FP", "--rules=my.rules", "-o", "out.rir")
    assert "tosa.sin(" not in (tmp_path / "out.rir").read_text()


LONG_AXES = {
    "tosa.transpose": "(x: i8[{},2]) -> permute(x, [1,0])",
    "tosa.max_pool2d": "(x: i8[1,1,1,{}]) -> max_pool(x, [1,2], [1,2], [0,0], [0,0], [1,1])",
}


@pytest.mark.parametrize(("parts", "lowered"), [(4096, 4096), (4097, 0)])
@pytest.mark.parametrize("op", LONG_AXES)
def test_cutting_an_axis(op, parts, lowered, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(LONG_AXES[op].format(parts * 65536))
    assert rewrite("opt", "model.rir", "--target=ethos-u55-128").stdout.count(f"{op}(") == lowered


@pytest.mark.parametrize("op", ["conv", "conv_transpose"])
def test_cutting_a_convolution_into_groups(op, rewrite, tmp_path):
    def compiled(groups):
        operands = f"x: f32[1,{2 * groups},1,1], w: f32[{groups},2,1,1]"
        (tmp_path / "model.rir").write_text(f"({operands}) -> {op}(x, w, none, [1,1], [0,0], [0,0], [1,1], {groups})")
        return rewrite("compile", "model.rir", "--target=TOSA-1.0+FP", "-o", "out.pte").stdout

    assert "1 delegate " in compiled(4096)
    assert "limit of 4096 parts" in compiled(4097)


@pytest.mark.parametrize("arguments", [["archive"], ["model.rir", "--input", "archive"]], ids=["pt2", "npz"])
def test_archive_that_expands(arguments, capped, tmp_path):
    with zipfile.ZipFile(tmp_path / "archive", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", bytes(1000))
    content = bytearray((tmp_path / "archive").read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 24, 3 << 30)  # the unpacked size
    (tmp_path / "archive").write_bytes(content)
    (tmp_path / "model.rir").write_text(NEGATION)
    assert "expands past the limit of 512 MiB" in capped("run", *arguments)


def test_stream_that_never_ends(capped):
    assert "limit of 512 MiB" in capped("show", "/dev/zero")
