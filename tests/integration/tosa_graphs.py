"""Random uses of each TOSA op, as `.rir` text with inputs, kept inside the ranges where TOSA defines the result."""

from collections.abc import Callable, Sequence
from random import Random

import numpy as np

STORAGE = {"bool": "bool", "i8": "int8", "i16": "int16", "i32": "int32"}
INTEGERS = ("i8", "i16", "i32")
ACCUMULATORS = {"i8": "i32", "i16": "i48"}


def limits(dtype: str) -> tuple[int, int]:
    if dtype in ("bool", "u8"):
        return 0, 1 if dtype == "bool" else 255
    half = 1 << (int(dtype[1:]) - 1)
    return -half, half - 1


def is_float(dtype: str) -> bool:
    return "f" in dtype


def call(op: str, *operands: str, **attributes: object) -> str:
    named = [f"{name}: {str(value).lower()}" for name, value in attributes.items()]
    return f"tosa.{op}({', '.join([*operands, *named])})"


class Builder(Random):
    """One graph with many results. Narrow floats cross its edges as f32, because NumPy has no bf16."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.arrays = np.random.default_rng(self.getrandbits(32))
        self.parameters: list[str] = []
        self.inputs: list[np.ndarray] = []
        self.results: list[str] = []

    def text(self) -> str:
        return f"({', '.join(self.parameters)})\n-> " + ",\n".join(self.results) + "\n"

    def ints(self, count: int, low: int, high: int) -> list[int]:
        return [self.randint(low, high) for _ in range(count)]

    def shape(self, least_rank: int = 0) -> list[int]:
        return [self.choice([1, 1, 2, 3, 5, 7]) for _ in range(self.randint(least_rank, 5))]

    def broadcast_shapes(self, count: int) -> list[list[int]]:
        shape = self.shape()
        return [[self.choice([size, size, 1]) for size in shape] for _ in range(count)]

    def zero_point(self, dtype: str) -> int:
        return self.choice([*limits(dtype), self.randint(*limits(dtype))]) if dtype in ("i8", "u8") else 0

    def input(self, dtype: str, array: np.ndarray) -> str:
        name = f"x{len(self.inputs)}"
        edge = "f32" if is_float(dtype) else dtype
        self.parameters.append(f"{name}: {edge}{list(array.shape)}")
        self.inputs.append(array.astype(STORAGE.get(edge, "float32")))
        return name if edge == dtype else call("cast", name, dtype=dtype)

    def values(self, dtype: str, shape: Sequence[int], bounds: tuple[float, float] | None = None) -> np.ndarray:
        if is_float(dtype):
            return self.arrays.uniform(*(bounds or (-2, 2)), shape)
        low, high = bounds or limits(dtype)
        # The ends of the range come up often, and so do equal and small values.
        special = self.arrays.choice(np.clip([low, high, -1, 0, 1], low, high), shape)
        return np.where(self.arrays.random(shape) < 0.3, special, self.arrays.integers(low, high + 1, shape))

    def tensor(self, dtype: str, shape: Sequence[int], bounds: tuple[float, float] | None = None) -> str:
        return self.input(dtype, self.values(dtype, shape, bounds))

    def constant(self, dtype: str, shape: Sequence[int], bounds: tuple[float, float] | None = None) -> str:
        return f"{dtype}{list(shape)}{{{', '.join(map(str, self.values(dtype, shape, bounds).ravel().tolist()))}}}"

    def output(self, dtype: str, expression: str, most: int = 0) -> None:
        """The reference model can't return i48, so that is cut to the top 31 bits of the bound `most`."""
        if dtype == "i48":
            expression = call("rescale", expression, "[4]", f"[{max(2, most.bit_length() - 29)}]", "0", "0", "i32")
        self.results.append(call("cast", expression, dtype="f32") if dtype in ("f16", "bf16") else expression)


# Each takes a builder, the op's name and the dtype of its data, and adds one result.
Generator = Callable[[Builder, str, str], None]


def unary(b: Builder, op: str, dtype: str) -> None:
    bounds = (0.1, 9) if op in ("log", "rsqrt", "reciprocal") else None
    if op == "abs" and dtype == "i32":
        bounds = (1 - 2**31, 2**31 - 1)
    b.output(dtype, call(op, b.tensor(dtype, b.shape(), bounds)))


def binary(b: Builder, op: str, dtype: str) -> None:
    first = second = None
    if op in ("add", "sub") and dtype == "i32":
        first = second = (-(2**30), 2**30 - 1)
    elif op == "intdiv":
        second = b.choice([(1, 9), (-9, -2), (1, 2**31 - 1)])
    elif op == "pow":
        first = (0.1, 3)
    elif op.endswith("shift"):
        second = (0, int(dtype[1:]) - 1)
    attributes = {"round": b.choice([True, False])} if op == "arithmetic_right_shift" else {}
    left, right = b.broadcast_shapes(2)
    result = "bool" if op in ("equal", "greater", "greater_equal") else dtype
    b.output(result, call(op, b.tensor(dtype, left, first), b.tensor(dtype, right, second), **attributes))


def mul(b: Builder, op: str, dtype: str) -> None:
    shift = b.choice([0, 1, 31, 32, 63, b.randint(2, 62)]) if dtype == "i32" else 0
    most = min(2 ** ((30 + shift) // 2), 2**31 - 1)
    operands = [b.tensor(dtype, shape, (-most, most) if shift else None) for shape in b.broadcast_shapes(2)]
    b.output(dtype, call(op, *operands, shift=shift))


def select(b: Builder, op: str, dtype: str) -> None:
    b.output(dtype, call(op, *map(b.tensor, ["bool", dtype, dtype], b.broadcast_shapes(3))))


def negate(b: Builder, op: str, dtype: str) -> None:
    x = b.tensor(dtype, b.shape(), (1 - 2**31, 2**31 - 1) if dtype == "i32" else None)
    b.output(dtype, call(op, x, input_zero=b.zero_point(dtype), output_zero=b.zero_point(dtype)))


def clamp(b: Builder, op: str, dtype: str) -> None:
    low, high = sorted(b.values(dtype, [2]).tolist())
    b.output(dtype, call(op, b.tensor(dtype, b.shape()), min=b.choice([low, None]), max=b.choice([high, None])))


def table(b: Builder, op: str, dtype: str) -> None:
    entries = b.constant("i8", [256]) if dtype == "i8" else b.constant("i16", [513], (-(2**14), 2**14 - 1))
    b.output(dtype, call(op, b.tensor(dtype, b.shape()), entries))


def cast(b: Builder, op: str, dtype: str) -> None:
    targets = list(INTEGERS)
    if dtype in INTEGERS:
        targets += ["bool", "f16", "bf16", "f32"]
    target = b.choice([each for each in targets if each != dtype])
    values = b.values(dtype, b.shape())
    if is_float(dtype):
        values = np.round(values * b.choice([8, 200, 30000 if dtype == "f16" else 1e10])) / 2  # ties, and saturation
    b.output(target, call(op, b.input(dtype, np.asarray(values)), dtype=target))


def rescale(b: Builder, op: str, dtype: str) -> None:
    shape = b.shape()
    count = b.choice([1, *shape[-1:]])
    bits = int(dtype[1:])
    least_shift = b.randint(2, 62) if dtype in ("i32", "i48") else b.randint(bits + 1, 45)
    most = min(2 ** (least_shift + (14 if dtype == "i48" else -1)), 2 ** (bits - 1))
    if dtype == "u8":
        x = call(op, b.tensor("i8", shape), "[1073741824]", "[30]", "-128", "0", "u8")
    else:
        x = (b.constant if dtype == "i48" else b.tensor)(dtype, shape, (-most, most - 1))
    target = b.choice({"u8": ("i8", "i16"), "i32": INTEGERS, "i48": INTEGERS}.get(dtype, (*INTEGERS, "u8")))
    attributes = {
        "multipliers": b.ints(count, 0, limits("i16" if dtype == "i48" else "i32")[1]),
        "shifts": b.ints(count, least_shift, min(least_shift + 4, 62)),
        "input_zero": b.zero_point(dtype),
        "output_zero": b.zero_point(target),
        "double_round": dtype != "i48" and b.choice([True, False]),
    }
    result = call(op, x, dtype=target, **attributes)
    b.output(target, call(op, result, "[1073741824]", "[30]", "0", "0", "i16") if target == "u8" else result)


def along_axis(b: Builder, op: str, dtype: str) -> None:
    shape = b.shape(1)
    x = b.tensor(dtype, shape, (-(2**28), 2**28) if (op, dtype) == ("reduce_sum", "i32") else None)
    b.output("i32" if op == "argmax" else dtype, call(op, x, axis=b.randrange(len(shape))))


def movement(b: Builder, op: str, dtype: str) -> None:
    shape = b.shape(1)
    rank = len(shape)
    start = [b.randrange(size) for size in shape]
    attributes = {
        "reshape": {"shape": b.choice([shape[::-1], [size for size in shape if size > 1], [int(np.prod(shape))]])},
        "transpose": {"order": b.sample(range(rank), rank)},
        "tile": {"times": b.ints(rank, 1, 3)},
        "slice": {
            "start": start,
            "size": [b.randint(1, size - first) for size, first in zip(shape, start, strict=True)],
        },
        "pad": {"before": b.ints(rank, 0, 2), "after": b.ints(rank, 0, 2), "value": b.values(dtype, [1]).item()},
    }
    b.output(dtype, call(op, b.tensor(dtype, shape), **attributes[op]))


def concat(b: Builder, op: str, dtype: str) -> None:
    shape = b.shape(1)
    axis = b.randrange(len(shape))
    parts = [b.tensor(dtype, [*shape[:axis], size, *shape[axis + 1 :]]) for size in b.ints(b.randint(1, 4), 1, 3)]
    b.output(dtype, call(op, f"[{', '.join(parts)}]", axis=axis))


def indexing(b: Builder, op: str, dtype: str) -> None:
    batch, rows, channels = b.ints(3, 1, 5)
    count = b.randint(1, rows)
    indices = [b.sample(range(rows), count) if op == "scatter" else b.ints(7, 0, rows - 1) for _ in range(batch)]
    values = [b.tensor(dtype, [batch, count, channels])] if op == "scatter" else []
    b.output(dtype, call(op, b.tensor(dtype, [batch, rows, channels]), b.input("i32", np.array(indices)), *values))


def matmul(b: Builder, op: str, dtype: str) -> None:
    batch, rows, depth, columns = b.randint(1, 3), *b.ints(3, 1, 19)
    most = b.choice([2**10, 2**15])
    left = b.tensor(dtype, [batch, rows, depth], (-most, most - 1) if dtype == "i16" else None)
    right = b.tensor(dtype, [batch, depth, columns])
    product = call(op, left, right, a_zero=b.zero_point(dtype), b_zero=b.zero_point(dtype))
    b.output(ACCUMULATORS.get(dtype, "f32"), product, depth * most * 2**15)


def windows(b: Builder, extents: list[int], most_padding: list[int]) -> tuple[list[int], dict[str, object]]:
    """The spatial sizes of an input, and attributes with which windows of these extents cover it exactly."""
    axes: list[tuple[int, ...]] = []
    while len(axes) < len(extents):
        stride, (before, after) = b.randint(1, 4), b.ints(2, 0, most_padding[len(axes)])
        size = b.randint(0, 3) * stride + extents[len(axes)] - before - after
        if size > 0:
            axes.append((size, stride, before, after))
    sizes, *lists = map(list, zip(*axes, strict=True))
    return sizes, dict(zip(["stride", "before", "after"], lists, strict=True))


def conv(b: Builder, op: str, dtype: str) -> None:
    rank = 3 if op == "conv3d" else 2
    kernel, dilation, (inputs, outputs) = b.ints(rank, 1, 3), b.ints(rank, 1, 3), b.ints(2, 1, 5)
    sizes, attributes = windows(b, [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)], [3] * rank)
    attributes["dilation"] = dilation
    weight_shape = [outputs, *kernel, inputs]
    if op == "depthwise_conv2d":
        weight_shape, outputs = [*kernel, inputs, outputs], inputs * outputs
    elif op == "transpose_conv2d":
        sizes = b.ints(2, 3, 5)
        before, after = ([b.randint(1 - k, 3) for k in kernel] for _ in range(2))
        attributes = {"stride": b.ints(2, 1, 3), "out_before": before, "out_after": after}
    weight_dtype, result = dtype if is_float(dtype) else "i8", ACCUMULATORS.get(dtype, dtype)
    most_bias = {"i32": 2**30, "i48": b.choice([2**20, 2**46])}.get(result, 2)
    x = b.tensor(dtype, [b.randint(1, 2), *sizes, inputs])
    bias = b.constant(result, [b.choice([1, outputs, outputs])], (-most_bias, most_bias))
    zeros = {"input_zero": b.zero_point(dtype), "weight_zero": b.zero_point(weight_dtype)}
    b.output(
        result, call(op, x, b.constant(weight_dtype, weight_shape), bias, **attributes, **zeros), most_bias + 2**30
    )


def pool(b: Builder, op: str, dtype: str) -> None:
    kernel = b.ints(2, 1, 7)
    sizes, attributes = windows(b, kernel, [k - 1 for k in kernel])
    if op == "avg_pool2d":
        attributes |= {"input_zero": b.zero_point(dtype), "output_zero": b.zero_point(dtype)}
    b.output(dtype, call(op, b.tensor(dtype, [b.randint(1, 2), *sizes, b.randint(1, 5)]), kernel=kernel, **attributes))


def resize(b: Builder, op: str, dtype: str) -> None:
    axes: list[tuple[int, ...]] = []
    while len(axes) < 2:
        size, n, d = b.randint(1, 6), *(b.ints(2, 1, 8) if b.random() < 0.8 else b.ints(2, 500, 2048))
        offset, border = b.randint(-n, 2 * n), b.randint(-2 * n, n - 1)
        border -= ((size - 1) * n - offset + border) % d
        if (size - 1) * n - offset + border >= 0:
            axes.append((size, n, d, offset, border))
    sizes, n, d, offset, border = map(list, zip(*axes, strict=True))
    x = b.tensor(dtype, [b.randint(1, 2), *sizes, b.randint(1, 3)])
    mode = b.choice(["nearest", "bilinear"])
    resized = call(op, x, mode=f'"{mode}"', scale=[n[0], d[0], n[1], d[1]], offset=offset, border=border)
    b.output(ACCUMULATORS.get(dtype, dtype) if mode == "bilinear" else dtype, resized, n[0] * n[1] * 2**15)


FLOATS = "f16 bf16 f32"
# A generator, its ops, and their dtypes.
FAMILIES: list[tuple[Generator, str, str]] = [
    (unary, "ceil cos erf exp floor log reciprocal rsqrt sigmoid sin tanh", FLOATS),
    (unary, "abs", f"i32 {FLOATS}"),
    (unary, "bitwise_not", "i8 i16 i32"),
    (unary, "clz", "i32"),
    (unary, "logical_not", "bool"),
    (unary, "identity", f"bool i8 i16 i32 {FLOATS}"),
    (binary, "add sub maximum minimum equal greater greater_equal", f"i32 {FLOATS}"),
    (binary, "bitwise_and bitwise_or bitwise_xor", "i8 i16 i32"),
    (binary, "arithmetic_right_shift logical_left_shift logical_right_shift", "i8 i16 i32"),
    (binary, "logical_and logical_or logical_xor", "bool"),
    (binary, "intdiv", "i32"),
    (binary, "pow", FLOATS),
    (mul, "mul", f"i8 i16 i32 {FLOATS}"),
    (select, "select", f"bool i8 i16 i32 {FLOATS}"),
    (negate, "negate", f"i8 i16 i32 {FLOATS}"),
    (clamp, "clamp", f"i8 i16 {FLOATS}"),
    (table, "table", "i8 i16"),
    (cast, "cast", f"bool i8 i16 i32 {FLOATS}"),
    (rescale, "rescale", "u8 i8 i16 i32 i48"),
    (along_axis, "argmax", f"i8 i16 {FLOATS}"),
    (along_axis, "reduce_all reduce_any", "bool"),
    (along_axis, "reduce_max reduce_min", f"i8 i16 i32 {FLOATS}"),
    (along_axis, "reduce_product", FLOATS),
    (along_axis, "reduce_sum", f"i32 {FLOATS}"),
    (along_axis, "reverse", f"bool i8 i16 i32 {FLOATS}"),
    (movement, "reshape transpose tile slice pad", f"bool i8 i16 i32 {FLOATS}"),
    (concat, "concat", f"bool i8 i16 i32 {FLOATS}"),
    (indexing, "gather scatter", f"i8 i16 i32 {FLOATS}"),
    (matmul, "matmul", f"i8 i16 {FLOATS}"),
    (conv, "conv2d conv3d depthwise_conv2d transpose_conv2d", f"i8 i16 {FLOATS}"),
    (pool, "avg_pool2d max_pool2d", f"i8 i16 {FLOATS}"),
    (resize, "resize", f"i8 i16 {FLOATS}"),
]
GENERATORS = {(op, dtype): make for make, ops, dtypes in FAMILIES for op in ops.split() for dtype in dtypes.split()}


def random_graph(op: str, dtype: str, uses: int) -> Builder:
    builder = Builder(f"{op} {dtype}")
    for _ in range(uses):
        GENERATORS[op, dtype](builder, op, dtype)
    return builder
