"""Small random models for Ethos-U, and a long run over them.

    python tests/integration/random_models.py --count 5000 [--first SEED] [--vela PROGRAM]

Each is compiled, and its command streams are executed on inputs that the compiler has not seen. They must give exactly
what the delegates' graphs give.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

CHIPS = [f"u55-{n}" for n in (32, 64, 128, 256)] + ["u65-256", "u65-512"] + [f"u85-{128 << n}" for n in range(5)]
ACTIVATIONS = ["relu", "tanh", "sigmoid", "gelu", "silu", "hardswish", "leaky_relu", "abs", "neg"]
MOST_ELEMENTS = 20_000
SAMPLES = 4


class Value(NamedTuple):
    name: str
    shape: list[int]


class Model:
    """Each `_step` method gives the text and the shape of an op on `x`, or nothing if `x` doesn't suit it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.random.choice
        self.flags = ["--target", f"ethos-{pick(CHIPS)}", "--quantize", pick(["int8", "int8", "a16w8"])]
        self.flags += pick([[], [], ["--memory-mode", "Sram_Only"], ["--vela-optimise", "size"]])
        self.shape = [pick([1, 1, 1, 2, 3])] + [self.random.randint(1, 18) for _ in range(pick([1, 2, 3, 3, 3]))]
        self.values = [Value("x", self.shape)]
        lines = []
        steps = [getattr(self, name) for name in dir(self) if name.endswith("_step")]
        wanted = self.random.randint(2, 6)
        while len(lines) < wanted:
            made = pick(steps)(pick([self.values[-1]] * 4 + self.values))
            if made and 0 < math.prod(made[1]) <= MOST_ELEMENTS and min(made[1]) > 0:
                self.values.append(Value(f"v{len(lines)}", made[1]))
                lines.append(f"  {self.values[-1].name} = {made[0]}\n")
        outputs = sorted({self.values[-1].name, pick([self.values[-1], *self.values[1:]]).name})
        self.text = f"(x: f32{self.shape})\n{''.join(lines)}-> {', '.join(outputs)}\n"

    def samples(self, seed):
        return np.random.default_rng(seed).normal(size=[SAMPLES, *self.shape]).astype(np.float32)

    def _weight(self, shape, terms=1):
        reach = round(1.5 / math.sqrt(terms), 3)
        return f"f32{shape}{{random {self.random.randrange(1000)} in {-reach}..{reach}}}"

    def _axis(self, x):
        return self.random.randrange(len(x.shape))

    @staticmethod
    def _resized(x, axis, size):
        return [*x.shape[:axis], size, *x.shape[axis + 1 :]]

    def _activation_step(self, x):
        return f"aten.{self.random.choice(ACTIVATIONS)}({x.name})", x.shape

    def _arithmetic_step(self, x):
        fits = (y for y in self.values if len(y.shape) == len(x.shape))
        others = [y.name for y in fits if all(b in (1, a) for a, b in zip(x.shape, y.shape, strict=True))]
        other = self.random.choice([*others, self._weight([self.random.choice([1, n]) for n in x.shape])])
        op = self.random.choice(["add.Tensor", "sub.Tensor", "mul.Tensor", "maximum", "minimum"])
        return f"aten.{op}({x.name}, {other})", x.shape

    def _select_step(self, x):
        return f"aten.where.self(aten.gt.Scalar({x.name}, 0.1), {x.name}, aten.neg({x.name}))", x.shape

    def _slice_step(self, x):
        axis = self._axis(x)
        start = self.random.randrange(x.shape[axis])
        stop = self.random.randint(start + 1, x.shape[axis])
        return f"aten.slice.Tensor({x.name}, {axis}, {start}, {stop})", self._resized(x, axis, stop - start)

    def _join_step(self, x):
        axis = self._axis(x)
        y = self.random.choice([y for y in self.values if self._resized(y, axis, 0) == self._resized(x, axis, 0)])
        if len(y.shape) == len(x.shape):
            names = ", ".join(self.random.sample([x.name, y.name], 2))
            return f"aten.cat([{names}], {axis})", self._resized(x, axis, x.shape[axis] + y.shape[axis])

    def _pad_step(self, x):
        pads = [self.random.randint(0, 2) for _ in range(4)]
        shape = [*x.shape[:-2], x.shape[-2] + sum(pads[2:]), x.shape[-1] + sum(pads[:2])]
        return f"aten.constant_pad_nd({x.name}, {pads})", shape

    def _permute_step(self, x):
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return f"aten.permute({x.name}, {order})", [x.shape[axis] for axis in order]

    def _reshape_step(self, x):
        shape, rest = [], math.prod(x.shape)
        for _ in range(self.random.randint(1, 3)):
            shape.append(self.random.choice([n for n in range(1, 19) if rest % n == 0]))
            rest //= shape[-1]
        return f"aten.reshape({x.name}, {[*shape, rest]})", [*shape, rest]

    def _copy_step(self, x):
        axis = self._axis(x)
        if self.random.random() < 0.5:
            return f"aten.flip({x.name}, [{axis}])", x.shape
        times = [2 if each == axis else 1 for each in range(len(x.shape))]
        return f"aten.repeat({x.name}, {times})", self._resized(x, axis, 2 * x.shape[axis])

    def _reduce_step(self, x):
        op, axis = self.random.choice(["amax", "amin", "mean.dim", "sum.dim_IntList"]), self._axis(x)
        return f"aten.{op}({x.name}, [{axis}], true)", self._resized(x, axis, 1)

    def _normalize_step(self, x):
        if self.random.random() < 0.5:
            return f"aten.softmax.int({x.name}, {self._axis(x)})", x.shape
        return f"aten.layer_norm({x.name}, [{x.shape[-1]}])", x.shape

    def _product_step(self, x):
        width, rank = x.shape[-1], len(x.shape)
        if self.random.random() < 0.3:
            other = f"aten.transpose.int({x.name}, {rank - 1}, {rank - 2})"
            return f"aten.matmul({x.name}, {other})", [*x.shape[:-1], x.shape[-2]]
        count = self.random.randint(1, 20)
        weights = f"{self._weight([count, width], width)}, {self._weight([count], 9)}"
        return f"aten.linear({x.name}, {weights})", [*x.shape[:-1], count]

    def _window(self, x, dilation=1):
        """The kernel, the stride, the padding, and the height and width that they give."""
        kernel = [self.random.randint(1, 4) for _ in range(2)]
        stride = [self.random.choice([1, 1, 1, 2, 2, 3, 4])] * 2
        padding = [self.random.randint(0, size // 2) for size in kernel]
        spans = zip(x.shape[2:], kernel, stride, padding, strict=True)
        return kernel, stride, padding, [(n + 2 * p - dilation * (k - 1) - 1) // s + 1 for n, k, s, p in spans]

    def _conv_step(self, x):
        if len(x.shape) == 4:
            dilation = self.random.choice([1, 1, 1, 2, 3])
            kernel, stride, padding, size = self._window(x, dilation)
            groups = self.random.choice([1, 1, x.shape[1], math.gcd(x.shape[1], 2)])
            count = groups * self.random.randint(1, 2 if groups > 2 else 12)
            shape = [count, x.shape[1] // groups, *kernel]
            weights = f"{self._weight(shape, math.prod(shape[1:]))}, {self._weight([count], 9)}"
            call = f"aten.conv2d({x.name}, {weights}, {stride}, {padding}, {[dilation] * 2}, {groups})"
            return call, [x.shape[0], count, *size]

    _second_conv_step = _conv_step

    def _pool_step(self, x):
        if len(x.shape) == 4:
            kernel, stride, padding, size = self._window(x)
            op = self.random.choice(["max_pool2d", "avg_pool2d"])
            return f"aten.{op}({x.name}, {kernel}, {stride}, {padding})", [*x.shape[:2], *size]

    def _enlarge_step(self, x):
        if len(x.shape) == 4:
            size = [2 * n for n in x.shape[2:]]
            if self.random.random() < 0.5:
                op = self.random.choice(["nearest2d.vec({}, {}, none)", "bilinear2d.vec({}, {}, false, none)"])
                return "aten.upsample_" + op.format(x.name, size), [*x.shape[:2], *size]
            count, taps = self.random.randint(1, 8), self.random.choice([2, 4])
            weight = self._weight([x.shape[1], count, taps, taps], x.shape[1])
            call = f"aten.conv_transpose2d.input({x.name}, {weight}, none, [2, 2], {[taps // 2 - 1] * 2})"
            return call, [x.shape[0], count, *size]


def write_files(model, folder):
    """Returns the arguments that compile it to `model.pte`, and keep its graphs in `kept`."""
    (folder / "model.rir").write_text(model.text)
    np.savez(folder / "calibration.npz", model.samples(0))
    np.savez(folder / "inputs.npz", model.samples(1))
    files = ["--calibration", "calibration.npz", "-o", "model.pte", "--artifacts", "kept"]
    return ["compile", "model.rir", *model.flags, *files]


def outcome_of(model, compiler, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = ["run", "model.pte", "--input", "inputs.npz", "-o"]
        compiling = [*write_files(model, folder), "--report", "report.json", *options]
        for arguments in (compiling, [*run, "stream.npz"], [*run, "graph.npz", "--artifacts", "kept"]):
            ran = subprocess.run([compiler, *arguments], cwd=folder, capture_output=True, text=True, check=False)
            if ran.returncode:
                return "refused" if arguments is compiling else "wrong", ran.stderr.strip()
        if (folder / "stream.npz").read_bytes() != (folder / "graph.npz").read_bytes():
            return "wrong", "the streams and the graphs give different results"
        report = json.loads((folder / "report.json").read_text())
    if not all(delegate["checked"] for delegate in report["delegates"]):
        return "unverified", report["warnings"][-1]
    if report["host_ops"]:
        return "partly on the host", report["host_ops"][0]["reason"]
    return ("repaired", report["notes"][0]) if report["notes"] else ("right at once", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--vela", default="vela")
    arguments = parser.parse_args()
    compiler = Path(os.environ.get("REWRITE", Path(__file__).parents[2] / "build/rewrite")).resolve()
    outcomes = Counter()
    for seed in range(arguments.first, arguments.first + arguments.count):
        outcome, detail = outcome_of(Model(seed), compiler, ["--vela", arguments.vela])
        outcomes[outcome] += 1
        if detail:
            print(f"{seed}: {outcome}: {detail}", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    return int(outcomes["wrong"] + outcomes["refused"] > 0)


if __name__ == "__main__":
    sys.exit(main())
