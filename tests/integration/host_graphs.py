"""Small graphs that between them take every core op through its dtypes, ranks and awkward attributes."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["u8", "i8", "i16", "i32", "i64"]
NUMBERS = FLOATS + INTEGERS
DTYPES = [*NUMBERS, "bool"]
# NumPy has no bfloat16, so it crosses a graph's edges as f32.
NUMPY = {
    "f16": np.float16, "bf16": np.float32, "f32": np.float32, "f64": np.float64, "bool": np.bool_,
    "u8": np.uint8, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64,
}  # fmt: skip
# A few roundings of each dtype.
TOLERANCES = {"f16": 2**-9, "bf16": 2**-6, "f32": 1e-5, "f64": 1e-12}
SPECIALS = [0.0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1.0, -1.0, 0.999, 1e-4, 49.0, np.inf, -np.inf, np.nan]


@dataclass
class Graph:
    """Collects inputs and results. Floats are compared within the tolerance of `dtype`."""

    dtype: str
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    params: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(1))

    def given(self, values: object, dtype: str | None = None) -> str:
        dtype = dtype or self.dtype
        name = f"x{len(self.inputs)}"
        array = self.inputs[name] = np.asarray(values).astype(NUMPY[dtype])
        self.params.append(f"{name}: {'f32' if dtype == 'bf16' else dtype}{list(array.shape)}")
        return f"cast({name}, bf16)" if dtype == "bf16" else name

    def any(self, *shape: int) -> str:
        """Integers cover their whole range, so that arithmetic wraps and an f64 can't hold them."""
        if self.dtype in FLOATS:
            return self.given(self.random.uniform(-2, 2, shape))
        if self.dtype == "bool":
            return self.given(self.random.integers(0, 2, shape))
        limits = np.iinfo(NUMPY[self.dtype])
        return self.given(self.random.integers(limits.min, limits.max, shape, endpoint=True))

    def add(self, *results: str) -> None:
        self.results += results

    def text(self) -> str:
        results = [f"cast({result}, f64)" for result in self.results] if self.dtype == "bf16" else self.results
        return "version 1\ngraph (" + ", ".join(self.params) + ")\n-> " + ",\n".join(results) + "\n"


def unary(g: Graph) -> None:
    ops = ["neg", "abs"]
    operands = [g.any(2, 9), g.any(), g.any(0, 2)]
    if g.dtype in FLOATS:
        ops += ["exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "reciprocal", "sigmoid", "erf", "erfinv"]
        ops += ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]
        ops += ["floor", "ceil", "round"]
        operands.append(g.given(SPECIALS))
        g.add(*(f"gelu({x}, by_tanh: {form})" for x in operands[:3] for form in ("true", "false")))
    g.add(*(f"{op}({x})" for op in ops for x in operands))
    bounds = ["min: 0", "max: 1", "-1.5, 100.5", "-1e10, 1e10", "-inf, inf", "5, 2", "none, none", "-300, 70000"]
    g.add(*(f"clamp({x}, {each})" for each in bounds for x in operands))


def broadcast_pairs(g: Graph) -> list[tuple[str, str]]:
    """The optimized kernels have a path for each of these."""
    shapes = [
        ((3, 9), (3, 9)), ((3, 9), (9,)), ((2, 3, 9), (2, 1, 9)), ((2, 3, 9), (2, 3, 1)), ((1, 3, 4), (2, 1, 4)),
        ((3, 1), (1, 4)), ((2, 1, 3, 1), (2, 4, 3, 1)), ((5,), ()), ((5,), (1, 1)), ((), ()), ((2, 0), (1,)),
    ]  # fmt: skip
    pairs = [(g.any(*a), g.any(*b)) for a, b in shapes]
    return pairs + [(b, a) for a, b in pairs]


def binary(g: Graph) -> None:
    ops = ["equal", "greater", "greater_equal"]
    pairs = broadcast_pairs(g)
    if g.dtype != "bool":
        ops += ["add", "sub", "mul", "maximum", "minimum"]
    if g.dtype in FLOATS:
        ops += ["div", "fmod", "pow", "atan2"]
        pairs.append((g.given(SPECIALS), g.given([[each] for each in SPECIALS])))
        g.add(*(f"floor(div({g.given([n, 2 * n])}, {g.given(n)}))" for n in (41, 49)))
    else:
        ops += ["bit_and", "bit_or", "bit_xor"]
        g.add(f"bit_not({pairs[0][0]})")
    g.add(*(f"{op}({a}, {b})" for op in ops for a, b in pairs))
    g.add(*(f"where({g.given([[[1]], [[0]]], 'bool')}, {a}, {b})" for a, b in pairs[:4]))


def integer_arithmetic(g: Graph) -> None:
    x = g.any(8, 1)
    small = g.given([[-1], [0], [1], [2], [-3]])
    divisors = g.given([1, 2, -3, 7, 100, -128])
    counts = g.given([0, 1, 7, 8, 15, 31, 32, 63, 64, 100, -1, -2])
    g.add(*(f"{op}({a}, {divisors})" for op in ("div", "fmod") for a in (x, small)))
    for op in ("pow", "shift_left", "shift_right"):
        g.add(*(f"{op}({a}, {b})" for a in (x, small) for b in (counts, f"{g.dtype}[3]{{0, 2, 7}}")))


def casts(g: Graph) -> None:
    # A float that an integer dtype can't hold has no defined cast.
    x = g.given([0, 0.4, 1, 2.6, 100.5]) if g.dtype in FLOATS else g.any(9)
    g.add(*(f"cast({x}, {dtype})" for dtype in DTYPES if dtype != "bf16"), f"cast(cast({x}, bf16), f32)")
    g.add(*(f"fill({shape}, {value}, {g.dtype})" for shape in ([], [2, 3], [0]) for value in (0, 1.5, "true", 300)))
    g.add(f"iota(7, {g.dtype})")


def movement(g: Graph) -> None:
    x, empty, scalar, deep = g.any(2, 3, 5), g.any(2, 0, 5), g.any(), g.any(2, *[1] * 14, 3)
    for each in (x, empty):
        g.add(f"permute({each}, [2,0,1])", f"view({each}, {[30] if each == x else [0]})")
        g.add(*(f"slice({each}, 2, {cut})" for cut in ("1, 4", "0, 5, 2", "5, 5", "1, 2, 9")))
        g.add(f"concat([{each}, {x}, {empty}], 1)", f"concat([{each}], 0)", f"concat([{each}, {each}], 2)")
        g.add(*(f"repeat({each}, {times})" for times in ([2, 1, 3], [1, 0, 1], [1, 1, 1])))
        g.add(f"pad({each}, [1,0,2], [0,2,1], 3)", f"pad({each}, [0,1,0], [0,0,0], -1e10)")
        g.add(*(f"reverse({each}, {axis})" for axis in range(3)))
    g.add(f"permute({scalar}, [])", f"repeat({scalar}, [])", f"pad({scalar}, [], [])")
    g.add(f"repeat({deep}, {[2, 2] + [1] * 14})", f"permute({deep}, {list(range(15, -1, -1))})")
    g.add(*(f"set_slice({x}, {g.any(2, 3, count)}, 2, 1, {step})" for count, step in ((2, 3), (3, 1), (0, 1))))
    for dtype in ("i32", "i64"):
        indices = [g.given(each, dtype) for each in (1, [1, 0, 1], [[0], [1]], [])]
        g.add(*(f"take({x}, {each}, {axis})" for each in indices for axis in range(3)))
        g.add(f"take({empty}, {indices[1]}, 0)", f"take({empty}, {indices[3]}, 1)")
        g.add(f"put({x}, {indices[3]}, {empty}, 1)")
        # Whole numbers, so that the order of adding doesn't matter.
        base = g.given(np.arange(30).reshape(2, 3, 5) % 2)
        for axis, shape in enumerate([(3, 3, 5), (2, 3, 5), (2, 3, 3)]):
            values = g.given(g.random.integers(0, 5, shape))
            g.add(*(f"put({base}, {indices[1]}, {values}, {axis}, {adds})" for adds in ("false", "true")))


def reductions(g: Graph) -> None:
    x, empty, scalar = g.any(3, 4, 19), g.any(2, 0, 3), g.any()
    ops = ["amax", "amin"] + ["sum", "prod"] * (g.dtype != "bool") + ["mean"] * (g.dtype in FLOATS)
    for op in ops:
        g.add(*(f"{op}({each}, {axes})" for each in (x, empty) for axes in ([], [0], [1], [2], [0, 1])))
        g.add(f"{op}({scalar}, [])")
    ties = g.given(g.random.integers(0, 3, (2, 40)))
    g.add(*(f"argmax({x}, {axis})" for axis in range(3)), f"argmax({ties}, 1, i32)", f"argmax({empty}, 0)")
    for largest in ("true", "false"):
        g.add(*(f"topk({x}, {count}, 1, {largest})[0]" for count in (0, 2, 4)))
        g.add(f"topk({ties}, 40, 1, {largest})[1]", f"topk({empty}, 2, 0, {largest})[1]")
        if g.dtype != "bool":
            g.add(f"topk({g.given([[3, 9], [7, 1], [5, 4]])}, 2, 0, {largest})[1]")
    if g.dtype != "bool":
        g.add(*(f"cumsum({each}, {axis})" for each in (x, empty) for axis in range(3)))
    if g.dtype in FLOATS:
        odd = g.given([1, np.nan, 3, np.nan, -np.inf])
        g.add(f"amax({odd}, [0])", f"amin({odd}, [0])", f"argmax({odd}, 0)", f"topk({odd}, 5, 0)[1]")


def products(g: Graph) -> None:
    for batch, rows, inner, columns in ((2, 3, 17, 4), (1, 1, 1, 1), (2, 3, 0, 4), (0, 2, 2, 2)):
        g.add(f"matmul({g.any(batch, rows, inner)}, {g.any(batch, inner, columns)})")
    for shape, outputs in (((5,), 3), ((2, 3, 5), 1), ((4, 17), 4), ((2, 0), 3), ((0, 2), 3), ((2, 2), 0)):
        x, weight = g.any(*shape), g.any(outputs, shape[-1])
        g.add(f"linear({x}, {weight})", f"linear({x}, {weight}, {g.any(outputs)})")


def windows(g: Graph, count: int) -> Iterator[tuple[str, list[int], str, str]]:
    """An input, a kernel, the stride and paddings, and a dilation, with one to three spatial axes."""
    for case in range(count):
        rank = 1 + case % 3
        kernel, stride, dilation = (g.random.integers(1, most + 1, rank).tolist() for most in (3, 3, 2))
        before = [k // 2 for k in kernel] if case % 2 else g.random.integers(0, 4, rank).tolist()
        after = before if case % 4 == 1 else g.random.integers(0, 3, rank).tolist()
        yield g.any(2, 4, *(5, 6, 5)[:rank]), kernel, f"{stride}, {before}, {after}", str(dilation)


def convolutions(g: Graph) -> None:
    for case, (x, kernel, geometry, dilation) in enumerate(windows(g, 24)):
        groups = (1, 2, 4, 1, 1)[case % 5]
        weight, bias = g.any(8, 4 // groups, *kernel), g.any(8) if case % 7 else "none"
        g.add(*(f"{op}({x}, {weight}, {bias}, {geometry}, {dilation}, {groups})" for op in ("conv", "conv_transpose")))
    g.add(f"conv_transpose({g.any(1, 2, 3, 3)}, {g.any(3, 2, 2, 2)}, {g.any(3)}, [2,3], [0,-1], [-1,-5], [1,1])")
    for op in ("conv", "conv_transpose"):
        g.add(f"{op}({g.any(1, 0, 4)}, {g.any(3, 0, 2)}, {g.any(3)}, [1], [0], [0], [1])")
        g.add(f"{op}({g.any(0, 2, 4)}, {g.any(3, 2, 2)}, none, [1], [0], [0], [1])")


def pools(g: Graph) -> None:
    cases = [*windows(g, 48), (g.any(1, 0, 4), [2], "[1], [0], [0]", "[1]")]
    cases.append((g.any(1, 1, 1, 1), [2, 2], "[1,1], [1,1], [1,1]", "[2,2]"))
    for x, kernel, geometry, dilation in cases:
        g.add(f"max_pool({x}, {kernel}, {geometry}, {dilation})")
        if g.dtype in FLOATS:
            g.add(f"avg_pool({x}, {kernel}, {geometry})")


def resizes(g: Graph) -> None:
    cases = [
        ((2, 2, 5), [7], "[5], [0], [7]"),
        ((1, 2, 3, 4), [6, 3], "[2,8], [-1,1], [4,6]"),  # between the centres of cells
        ((1, 2, 3, 4), [5, 1], "[1,0], [0,0], [2,1]"),  # between the corners
        ((1, 2, 3, 4), [4, 4], "[2,1], [-3,9], [3,1]"),
        ((1, 1, 2, 3, 2), [3, 3, 5], "[2,1,2], [0,0,-1], [3,1,5]"),
        ((0, 1, 2, 2), [4, 4], "[2,2], [-1,-1], [4,4]"),
    ]
    for shape, size, sampling in cases:
        x = g.any(*shape)
        g.add(
            *(f'resize({x}, {size}, "{mode}", {sampling})' for mode in ["nearest"] + ["linear"] * (g.dtype in FLOATS))
        )


def normalizations(g: Graph) -> None:
    x, long, empty = g.any(2, 3, 9), g.any(2, 300), g.any(0, 4)
    for op in ("softmax", "log_softmax"):
        g.add(*(f"{op}({x}, {axis})" for axis in range(3)), f"{op}({empty}, 1)", f"{op}({empty}, 0)")
        g.add(f"{op}({g.given([1, -np.inf, 2])}, 0)")
    g.add(f"layer_norm({x}, {g.any(9)}, {g.any(9)}, 1, 1e-5)", f"layer_norm({x}, none, {g.any(3, 9)}, 2, 0.01)")
    g.add(f"layer_norm({long}, {g.any(300)}, none, 1, 1e-5)", f"layer_norm({empty}, none, none, 1, 1e-5)")


def quantization(g: Graph) -> None:
    """Scales are powers of two: the kernels round the reciprocal of any other differently from PyTorch."""
    reals = [g.any(3, 2, 5), g.given([0.125, 0.375, -0.125]), g.any(3, 0), f"reciprocal({g.given([0.0, -0.0, 2])})"]
    for dtype in INTEGERS:
        limits = np.iinfo(NUMPY[dtype])
        codes = g.given(g.random.integers(max(limits.min, -999), min(limits.max, 999), (3, 2, 5)), dtype)
        for x in reals:
            g.add(f"quantize({x}, 0.25, 3, 0, 9, {dtype})")
            g.add(f"quantize({x}, {2**-7}, 0, {limits.min + 1}, {limits.max}, {dtype})")
            g.add(f"quantize_channels({x}, [0.25, 0.5, {2**-7}], [0, 3, 9], 0, 0, 127, {dtype})")
        g.add(f"quantize_channels({reals[0]}, [0.25, 0.5], [3, 9], 1, 0, 127, {dtype})")
        for zero in (0, 3, -200):
            g.add(f"dequantize({codes}, 0.25, {zero}, {g.dtype})")
            g.add(f"dequantize_channels({codes}, [0.25, 0.5], [{zero}, 0], 1, {g.dtype})")
        g.add(f"dequantize_channels({g.given([1, 2], dtype)}, [0.25, 0.5], [0, 0], 0, {g.dtype})")


FAMILIES = [
    (unary, NUMBERS),
    (binary, DTYPES),
    (integer_arithmetic, INTEGERS),
    (casts, DTYPES),
    (movement, DTYPES),
    (reductions, DTYPES),
    (products, NUMBERS),
    (convolutions, ["f16", "f32", "f64", "i8", "i64"]),
    (pools, ["bf16", "f32", "f64", "i8", "i64", "bool"]),
    (resizes, DTYPES),
    (normalizations, FLOATS),
    (quantization, FLOATS),
]
