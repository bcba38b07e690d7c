"""`-o model.c`, built with warnings as errors: on QEMU's Cortex-M55, and here under the sanitizers."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

from harness.firmware import ARM_COMPILER, EXAMPLE, WARNINGS, Call, Firmware
from host_graphs import FAMILIES, Graph
from test_applications import BOTH_SIGNS, CACHED, FLOWS, METHODS, QUANTIZE, RECURRENT, W, normal, text
from test_host import differences

SPOTTER = EXAMPLE.parent / "keyword_spotting"
QUANTIZED_SPOTTER = [SPOTTER / "model.pt2", "--quantize", "int8", "--calibration", SPOTTER / "calibration.npz"]
FEATURES = np.load(SPOTTER / "calibration.npz")["features"][:2]
BAD_MEMORY, NPU_FAILED, BAD_INDEX, ZERO_DIVISOR = 1, 2, 3, 4


@pytest.fixture
def qemu(rewrite):
    return Firmware(rewrite.program, rewrite.folder, in_qemu=True)


@pytest.fixture
def desktop(rewrite):
    return Firmware(rewrite.program, rewrite.folder, in_qemu=False)


@pytest.fixture
def to_c(rewrite, tmp_path):
    """`to_c(graph, target, *options)` writes model.c and model.pte, and gives the report of the first."""

    def compile_twice(graphs, target, *options):
        named = {"forward": graphs} if isinstance(graphs, str) else graphs
        for name, graph in named.items():
            (tmp_path / f"{name}.rir").write_text(graph)
        command = ["compile", *(f"{name}={name}.rir" for name in named), "--target", target, *options]
        rewrite(*command, "-o", "model.pte")
        rewrite(*command, "-o", "model.c", "--report", "report.json")
        return json.loads((tmp_path / "report.json").read_text())

    return compile_twice


def results_of(firmware, *samples):
    """Each output of consecutive calls, stacked as `rewrite run` does it."""
    outcomes = firmware.run([Call(list(inputs)) for inputs in zip(*samples, strict=True)])
    assert not any(outcome.status for outcome in outcomes)
    return [np.stack(each) for each in zip(*(outcome.outputs for outcome in outcomes), strict=True)]


def built_size(folder, optimize="-O2"):
    """The flash and the RAM of model.c alone."""
    subprocess.run([*ARM_COMPILER, optimize, *WARNINGS, "-I", EXAMPLE / "npu", "-c", "model.c"], cwd=folder, check=True)
    table = subprocess.run(["arm-none-eabi-size", "model.o"], cwd=folder, check=True, capture_output=True, text=True)
    code, data, zeros = map(int, table.stdout.splitlines()[1].split()[:3])
    return code + data, data + zeros


def test_the_example_recognizes_pytorchs_keyword(rewrite, tmp_path):
    env = {**os.environ, "REWRITE": str(rewrite.program)}
    ran = subprocess.run([EXAMPLE / "run", tmp_path], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    keywords = re.findall(r'"(\w+)"[,}]', (EXAMPLE / "main.c").read_text())
    best = np.load(SPOTTER / "expected.npz")["arr_0"].argmax()
    assert ran.stdout.endswith(f"0 NPU cycles\nkws: self-test: pass\nkeyword: {keywords[best]}\n"), (
        ran.stdout + ran.stderr
    )


@pytest.mark.parametrize("chip", ["ethos-u55-128", "ethos-u65-256"])
def test_the_keyword_spotter_gives_the_bytes_of_its_pte(to_c, evaluate, qemu, tmp_path, chip):
    report = to_c({}, chip, *QUANTIZED_SPOTTER)
    np.testing.assert_array_equal(results_of(qemu, FEATURES), evaluate("model.pte", {"features": FEATURES}))
    regions = [int(qemu.macro(f"model_{region}_bytes")) for region in ("arena", "state", "fast_scratch")]
    assert sum(regions) == report["memory"]["ram_bytes"]
    assert (regions[2] > 0) == (chip == "ethos-u65-256")
    assert "memcpy(ARENA" not in (tmp_path / "model.c").read_text()


def test_one_delegate_adds_next_to_nothing(to_c, tmp_path):
    report = to_c({}, "ethos-u55-128", *QUANTIZED_SPOTTER, "--io", "int8")
    (delegate,) = report["delegates"]
    flash, ram = built_size(tmp_path)
    assert flash <= report["memory"]["flash_bytes"] < delegate["payload_bytes"] + 1024
    assert ram == 0
    assert report["memory"]["ram_bytes"] < delegate["scratch_bytes"] + 64
    assert report["host_instructions"] == 0


def test_state_lasts_from_call_to_call(to_c, evaluate, qemu, tmp_path):
    np.savez(tmp_path / "samples.npz", normal(16, 1, 8))
    to_c(RECURRENT, "ethos-u55-128", *QUANTIZE)
    xs = normal(6, 1, 8, seed=2)
    np.testing.assert_array_equal(results_of(qemu, xs), evaluate("model.pte", {"x": xs}))


def test_a_cache_is_written_in_place_between_delegates(to_c, evaluate, qemu, tmp_path):
    xs, positions = normal(4, 1, 8), np.array([[0], [7], [255], [7]])
    np.savez(tmp_path / "samples.npz", xs, positions)
    assert len(to_c(CACHED, "ethos-u55-128", *QUANTIZE)["delegates"]) == 2
    np.testing.assert_array_equal(results_of(qemu, xs, positions), evaluate("model.pte", {"x": xs, "at": positions}))
    assert "memcpy(STATE" not in (tmp_path / "model.c").read_text()


# The NPU has no sort and no indexing, and the first layer's result outlasts the second delegate.
WITH_HOST_WORK = f"""(x: f32[16,8])
  first = tanh(aten.linear(x, {text(W)}))
  sorted, places = topk(first, 8, 1)
  second = aten.linear(sorted, {text(W)})
  picked = take(second, view(slice(places, 1, 0, 1), [16]), 0)
-> add(aten.linear(picked, {text(W)}), first), places, first"""


def test_work_on_the_host_gives_the_results_and_takes_the_time(rewrite, to_c, evaluate, qemu, desktop, tmp_path):
    xs = normal(8, 16, 8)
    np.savez(tmp_path / "samples.npz", xs)
    report = to_c(WITH_HOST_WORK, "ethos-u55-128", *QUANTIZE)
    assert len(report["delegates"]) > 1
    wanted = evaluate("model.pte", {"x": xs[:2]})
    for firmware in (qemu, desktop):
        for got, right in zip(results_of(firmware, xs[:2]), wanted, strict=True):
            np.testing.assert_array_equal(got, right)
    assert built_size(tmp_path)[0] <= report["memory"]["flash_bytes"]

    summary = rewrite(
        "compile", "forward.rir", "-t", "ethos-u55-128", *QUANTIZE, "-o", "model.pte", "--report", "pte.json"
    )
    assert re.search(r"host time: about .* instructions, as plain C on a Cortex-M55; .* ms", summary.stdout)
    assert json.loads((tmp_path / "pte.json").read_text())["host_instructions"] == report["host_instructions"] > 0


@pytest.mark.parametrize("quantized", [False, True])
def test_without_an_npu_the_estimate_is_near_the_count(to_c, evaluate, qemu, tmp_path, quantized):
    report = to_c({}, "host", *QUANTIZED_SPOTTER[: None if quantized else 1])
    (outcome,) = qemu.run([Call([FEATURES[0]])])
    step = report["outputs"][0]["quantization"]["scale"] * 1.01 if quantized else 1e-5
    np.testing.assert_allclose(outcome.outputs, evaluate("model.pte", {"features": FEATURES[0]}), atol=step)
    assert 0.7 < report["host_instructions"] / outcome.instructions < 1.4
    assert all(built_size(tmp_path, level)[0] <= report["memory"]["flash_bytes"] for level in ("-O2", "-Os"))
    # No layer's floats are ever stored: the largest of them would take 16,000 bytes.
    assert (report["memory"]["ram_bytes"] < 16000) == quantized


@pytest.mark.parametrize(
    ("name", "target"),
    [("shrinking", "host"), ("long_scan", "host"), ("gated", "ethos-u55-128")],
)
def test_control_flow(to_c, evaluate, desktop, tmp_path, name, target):
    np.savez(tmp_path / "samples.npz", BOTH_SIGNS)
    to_c(FLOWS[name][0], target, *(() if target == "host" else QUANTIZE))
    xs = BOTH_SIGNS[:2]
    np.testing.assert_allclose(results_of(desktop, xs), evaluate("model.pte", {"x": xs}), atol=1e-5)


def test_a_loop_calls_a_delegate(to_c, evaluate, desktop, tmp_path):
    xs, turns = normal(3, 4, 8), np.array([3, 0, 1])
    np.savez(tmp_path / "samples.npz", xs, turns)
    graph = f"""(x: f32[4,8], turns: i64[])
    -> flow.while({{ (n: i64[], y: f32[4,8], x: f32[4,8]) -> greater(n, i64[]{{0}}) }},
                  {{ (n: i64[], y: f32[4,8], x: f32[4,8]) -> sub(n, i64[]{{1}}), add(aten.linear(y, {text(W)}), x) }},
                  [turns, x], [x])[1]"""
    assert to_c(graph, "ethos-u55-128", *QUANTIZE)["delegates"]
    np.testing.assert_array_equal(results_of(desktop, xs, turns), evaluate("model.pte", {"x": xs, "turns": turns}))


def test_methods_share_state(to_c, desktop):
    to_c(METHODS, "host")
    x, y = normal(2, 1, 8)
    fresh, _, later = desktop.run([Call([y], "decode"), Call([x], "encode"), Call([y], "decode")])
    np.testing.assert_allclose(fresh.outputs[0], y @ W.T + 0.5, atol=1e-5)
    np.testing.assert_allclose(later.outputs[0], 2 * y @ W.T + 0.5 + x @ W.T, atol=1e-5)


def test_updates_happen_at_once(to_c, evaluate, desktop):
    to_c(
        """(x: i32[3], a: i32[3] = {1, 2, 3}, b: i32[3] = {4}, c: i32[3] = {7}, d: i32[3] = {0}, e: i32[3] = {0})
          next = add(reverse(c, 0), x)
        -> view(a, [1,3]), b, next, i32[1]{7}, x, add(d, e), a = b, b = add(a, x), c = next, d = next, e = x""",
        "host",
    )
    xs = np.arange(12, dtype=np.int32).reshape(4, 3)
    for got, right in zip(results_of(desktop, xs), evaluate("forward.rir", {"x": xs}), strict=True):
        np.testing.assert_array_equal(got, right)


def test_bad_data_is_a_status(to_c, desktop):
    to_c("(x: i32[4], at: i64[1], by: i32[1]) -> div(take(x, at, 0), by)", "host")
    calls = [[[5, 6, 7, 8], [at], [by]] for at, by in [(3, 2), (4, 2), (-1, 2), (2**32, 2), (0, 0)]]
    outcomes = desktop.run([Call([np.int32(x), np.int64(at), np.int32(by)]) for x, at, by in calls])
    assert [outcome.status for outcome in outcomes] == [0, BAD_INDEX, BAD_INDEX, BAD_INDEX, ZERO_DIVISOR]
    assert outcomes[0].outputs[0] == 4


TWO_MODELS = r"""
#include <stdio.h>
#include "ethosu_driver.h"
#include "first.h"
#include "second.h"
static uint8_t arena[FIRST_ARENA_BYTES + SECOND_ARENA_BYTES] __attribute__((aligned(32)));
static void clean(void *at, size_t bytes) { printf("clean %d %d\n", (int)((uint8_t *)at - arena), (int)bytes); }
static void drop(void *at, size_t bytes) { printf("invalidate %d %d\n", (int)((uint8_t *)at - arena), (int)bytes); }
int main(void) {
  const first_memory_t first = {arena, NULL, NULL, clean, drop}, crooked = {arena + 16, NULL, NULL, NULL, NULL};
  const second_memory_t second = {arena, NULL, NULL, NULL, NULL};
  printf("%d\n", first_self_test(&first));
  printf("%d\n", second_self_test(&second));
  printf("%d\n", first_forward(&crooked));
  (void)ethosu_reserve_driver();
  printf("%d\n", first_forward(&first));
  return 0;
}
"""


def test_two_models_share_an_arena_and_a_self_test_sees_damage(rewrite, qemu, tmp_path):
    for name in ("first", "second"):
        rewrite("compile", *QUANTIZED_SPOTTER, "-t", "ethos-u55-128", "--io", "int8", "-o", f"{name}.c")
    source = (tmp_path / "second.c").read_text()
    (tmp_path / "second.c").write_text(
        re.sub(r"(output0\[\] = \{)(-?\d+)", lambda at: f"{at[1]}{int(at[2]) ^ 1}", source)
    )
    section = '-DFIRST_PROGRAM_ATTRIBUTES=__attribute__((section(".rodata.npu")))'
    printed = qemu.run_main(TWO_MODELS, ["first", "second"], ("-DFIRST_SELF_TEST", "-DSECOND_SELF_TEST", section))
    arena = qemu.macro("first_arena_bytes", "first")
    assert printed.splitlines() == [
        f"clean 0 {arena}", f"invalidate 0 {arena}", "first_forward: 0 wrong values, 0 NPU cycles",
        "first: self-test: pass", "0",
        "second_forward: 1 wrong values, 0 NPU cycles", "second: self-test: FAIL, with status 5", "5",
        str(BAD_MEMORY), str(NPU_FAILED),
    ]  # fmt: skip


def test_users_names_stay_text(rewrite, tmp_path):
    name = 'a */ "b"\\\n??/é%s'
    plain = "n" * len(name.encode())
    (tmp_path / "a.rir").write_text(f"({plain}: f32[2]) -> exp({plain})")
    rewrite("opt", "a.rir", "-o", "a.rwb")
    (tmp_path / "a.rwb").write_bytes((tmp_path / "a.rwb").read_bytes().replace(plain.encode(), name.encode()))
    methods = [f"{method}=a.rwb" for method in ("forward", "input0", "self_test", "Twin", "twin")]
    rewrite("compile", *methods, "-t", "host", "-o", "2 kws*é.c")
    (tmp_path / "main.cpp").write_text(
        '#include <cstdio>\n#include "2 kws*é.h"\nint main() { std::fputs(MODEL2_KWS____INPUT0_NAME, stdout); }'
    )
    subprocess.run(["gcc", *WARNINGS, "-DMODEL2_KWS____SELF_TEST", "-c", "2 kws*é.c"], cwd=tmp_path, check=True)
    subprocess.run(["g++", "-Wall", "-Werror", "main.cpp"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"], capture_output=True, text=True).stdout == name
    assert (tmp_path / "2 kws*é.h").read_text().startswith("/* rewrite C header, version 1 */\n")
    assert "can't include" in rewrite("compile", "a.rir", "-t", "host", "-o", 'a"b.c', status=1).stderr


@pytest.mark.parametrize("target", ["TOSA-1.0+FP", "vgf", "exynos-e9955"])
def test_a_payload_that_needs_a_runtime_is_refused(rewrite, target):
    assert "write a .pte" in rewrite("compile", SPOTTER / "model.pt2", "-t", target, "-o", "m.c", status=2).stderr


def test_loops_go_only_into_c(rewrite):
    assert "write a .c file" in rewrite("compile", SPOTTER / "model.pt2", "-t", "c", "-o", "m.pte", status=1).stderr


def test_budgets_are_true_of_the_c(rewrite, desktop, tmp_path):
    (tmp_path / "a.rir").write_text(f"(x: f32[512,8]) -> aten.linear(x, {text(W)})")
    np.savez(tmp_path / "samples.npz", normal(2, 512, 8))
    command = ["compile", "a.rir", *QUANTIZE, "-t", "ethos-u55-128", "-o", "model.c"]
    smallest = int(re.search(r"--sram (\d+)K", rewrite(*command, "--sram", "1K", status=1).stderr)[1])
    rewrite(*command, "--sram", f"{smallest}K")
    assert (smallest - 1) * 1024 < int(desktop.macro("model_arena_bytes")) <= smallest * 1024
    smallest = int(re.search(r"--flash (\d+)K", rewrite(*command, "--flash", "1K", status=1).stderr)[1])
    rewrite(*command, "--flash", f"{smallest}K")
    assert built_size(tmp_path)[0] <= smallest * 1024


def test_simulate_refuses_what_is_no_stream(rewrite, tmp_path):
    (tmp_path / "junk").write_bytes(b"COP1\x01")
    assert (
        "junk: error: the Ethos-U payload is damaged"
        in rewrite("simulate", *["junk"] * 3, "-o", "out", status=1).stderr
    )


# One dtype of each family is enough for every day.
USUAL = {"unary": "f16", "binary": "i8", "integer_arithmetic": "i32", "casts": "bf16", "movement": "i16", "pools": "i8"}


@pytest.mark.parametrize(
    ("family", "dtype"),
    [
        pytest.param(family, dtype, marks=[] if dtype == USUAL.get(family.__name__, "f32") else pytest.mark.long)
        for family, dtypes in FAMILIES
        for dtype in dtypes
    ],
)
def test_core_ops_as_loops(rewrite, evaluate, desktop, tmp_path, family, dtype):
    graph = Graph(dtype)
    family(graph)
    (tmp_path / "model.rir").write_text(graph.text())
    rewrite("compile", "model.rir", "--target", "host", "-o", "model.c")
    (outcome,) = desktop.run([Call(list(graph.inputs.values()))], self_test=False)
    assert outcome.status == 0
    assert not differences(graph, outcome.outputs, evaluate("model.rir", graph.inputs))
