"""Counts in QEMU the instructions that the loops of plain C take on a Cortex-M55, and writes them into c.target.

Run it after changing how a loop is written, and then build again: python tests/integration/count_instructions.py
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from harness.compiler import Compiler
from harness.firmware import Call, Firmware

PROJECT = Path(__file__).resolve().parents[2]
DESCRIPTOR = PROJECT / "targets/descriptors/c.target"
MARK = "writes all that follows.\n"
KINDS = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}
N = 509  # a prime, since most loops are not ones that GCC turns into vectors

ON_NUMBERS = ["add", "sub", "mul", "div", "fmod", "maximum", "minimum", "equal", "greater", "greater_equal"]
ON_INTEGERS = ["bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"]
FUNCTIONS = "exp expm1 log log1p sqrt erf floor ceil round sin cos tan asin acos atan sinh cosh tanh asinh atanh"


def probes(kind: str) -> dict[str, tuple[str, str, float]]:
    """For each op: a use of it, the parameter that tells its kind, and its reads and writes for each element."""
    is_float = kind.startswith("f")
    found = {op: (f"{op}(a, b)", "a", 3.0) for op in ON_NUMBERS + (["pow", "atan2"] if is_float else ON_INTEGERS)}
    found |= {op: (f"{op}(a)", "x", 2) for op in ["neg", "abs"] + FUNCTIONS.split() * is_float}
    found["cast"] = (f"cast(a, {'i32' if is_float else 'f32'})", "x", 2)
    found["where"] = ("where(flags, a, b)", "a", 4)
    found["take"] = ("take(a, places, 0)", "x", 3)
    found["cumsum"] = ("cumsum(a, 0)", "x", 2)
    found["strided_reduce"] = ("amax(a, [0])", "x", 1)
    found["strided_dot"] = (f"linear(view(a, [1,{N}]), view(b, [1,{N}]))", "result", 2)
    if is_float:
        found["acosh"] = ("acosh(large)", "x", 2)
        found["quantize"] = ("quantize(round(a), 1.0, 3, -128, 127, i8)", "x", 2)
        found["dequantize"] = (f"dequantize(places, 0.01, 3, {kind})", "result", 2)
    return found


def count(rewrite: Compiler, kind: str, graphs: dict[str, str]) -> dict[str, float]:
    """The instructions for each element, less those of a call that does nothing."""
    random = np.random.default_rng(0)
    a, b = (random.uniform(0.1, 0.9, (2, N)) * (1 if kind.startswith("f") else 30)).astype(KINDS[kind])
    inputs = [a, b, a + 1, random.random(N) < 0.5, random.permutation(N).astype(np.int32)]
    params = f"a: {kind}[{N}], b: {kind}[{N}], large: {kind}[{N}], flags: bool[{N}], places: i32[{N}]"
    graphs = {**graphs, "nothing": "a"}
    for name, graph in graphs.items():
        (rewrite.folder / f"{name}.rir").write_text(f"({params}) -> {graph}")
    rewrite("compile", *(f"{name}={name}.rir" for name in graphs), "--target", "host", "-o", "model.c")
    outcomes = Firmware(rewrite.program, rewrite.folder, in_qemu=True).run(
        [Call(inputs, name) for name in graphs], False
    )
    assert not any(outcome.status for outcome in outcomes)
    return {
        name: (each.instructions - outcomes[-1].instructions) / N for name, each in zip(graphs, outcomes, strict=True)
    }


def figures(rewrite: Compiler) -> str:
    bare = {
        "one": "neg(a)",
        "two": "add(a, a)",
        "three": "add(a, b)",
        "copy": "set_slice(a, slice(b, 0, 0, 1), 0, 0), a",
    }
    basic = count(rewrite, "i32", bare)
    access = basic["three"] - basic["two"]
    turn = basic["one"] - 2 * access - 1
    lines = [
        f"set instructions_per_turn = {turn:.1f}",
        f"set instructions_per_access = {access:.1f}",
        f"set instructions_per_copied_byte = {basic['copy'] / 4:.2f}",
        "cycles strided, fill, iota: 0",
    ]
    own: dict[str, dict[str, float]] = {}
    for kind in KINDS:
        graphs = {op: graph for op, (graph, _, _) in probes(kind).items()}
        counts = count(rewrite, kind, graphs | {"scan": "topk(a, 1, 0)[1]", "sort": f"topk(a, {N}, 0)[1]"})
        own[kind] = {op: max(counts[op] - turn - access * reads, 0) for op, (_, _, reads) in probes(kind).items()}
        own[kind] |= {"scan": counts["scan"], "sort": (counts["sort"] - counts["scan"]) / np.log2(N)}

    def by_kind(op: str, param: str) -> str:
        return f"by_kind({param}, {', '.join(str(round(own[kind].get(op, 0))) for kind in KINDS)})"

    for op, (_, param, _) in (probes("f32") | probes("i32")).items():
        times = "result.size * product(window)" if op.startswith("strided") else "result.size"
        lines.append(f"cycles {op}: {times} * {by_kind(op, param)}")
    lines.append(
        f"cycles topk: x.size * {by_kind('scan', 'x')} + result[0].size * ceil(log2(count)) * {by_kind('sort', 'x')}"
    )
    return "".join(f"  {line}\n" for line in lines)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rewrite = Compiler(Path(os.environ.get("REWRITE", PROJECT / "build/rewrite")).resolve(), Path(folder))
        DESCRIPTOR.write_text(DESCRIPTOR.read_text().partition(MARK)[0] + MARK + figures(rewrite))
        rewrite("fmt", DESCRIPTOR)


if __name__ == "__main__":
    main()
