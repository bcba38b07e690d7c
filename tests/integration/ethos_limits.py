"""For each limit in ethos-u.target, a graph just inside it and one just outside."""

from dataclasses import dataclass

COMPILED, REFUSED, CRASHED = "compiled", "refused", "crashed"


@dataclass(frozen=True)
class Limit:
    name: str
    reason: str
    """Some words of the reason that the descriptor gives."""
    inside: str
    outside: str
    vela: str
    """What Vela does with `outside` as it is. Where it compiles, it passes its own documented limit in silence."""
    source: str | None = None
    """What our compiler is given for `outside`, if that is not the TOSA op itself."""
    stays_on_host: bool = False
    chip: str = "ethos-u55"


def narrowed(sums: str, dtype: str = "i8") -> str:
    return f"tosa.rescale({sums}, [16384], [{26 if dtype == 'i8' else 24}], 0, 0, {dtype})"


def conv(image: str, weight: str, more: str = "", op: str = "conv2d", dtype: str = "i8", bias: int = 7) -> str:
    offsets = f"{'i32' if dtype == 'i8' else 'i48'}[1]{{{bias}}}"
    taps = weight if "{" in weight else f"{weight}{{random 1}}"
    zeros = ", input_zero: 3" if dtype == "i8" else ""
    return f"(x: {dtype}{image}) -> " + narrowed(f"tosa.{op}(x, i8{taps}, {offsets}{more}{zeros})", dtype)


def quantized_conv(image: str, weight: str, more: str, op: str = "conv") -> str:
    """With these scales every sum is exact in floats."""
    taps = f"dequantize(i8{weight}{{random 1}}, 0.25, 0)"
    return f"(x: i8{image}) -> quantize({op}(dequantize(x, 0.5, 3), {taps}, none, {more}), 512.0, 0, -128, 127, i8)"


def unary(tensor: str, op: str, more: str) -> str:
    return f"(x: {tensor}) -> tosa.{op}(x, {more})"


def binary(tensor: str, op: str) -> str:
    return f"(x: {tensor}, y: {tensor}) -> {op}(x, y)"


def shift(dtype: str, op: str, more: str = "") -> str:
    return unary(f"{dtype}[2,4]", op, f"{dtype}[1,4]{{0, 1, 2, 7}}{more}")


def transpose(tensor: str, order: str) -> str:
    return unary(tensor, "transpose", order)


def clamped_slice(batch: int) -> str:
    first = f"tosa.slice(x, [1,0,0,0,0], [1,{batch},2,3,4])"
    return f"(x: i8[3,{batch},2,3,4]) -> tosa.clamp(tosa.reshape({first}, [{batch},2,3,4]), 0, 90)"


def matmul(rows: int, depth: int, columns: int, dtype: str = "i8") -> str:
    return f"(x: {dtype}[1,{rows},{depth}], y: {dtype}[1,{depth},{columns}]) -> " + narrowed("tosa.matmul(x, y)", dtype)


def enlarge(image: str, rows: int, columns: int) -> str:
    grid = f"[{2 * rows},2,{2 * columns},2], [{1 - rows},{1 - columns}], [{rows - 1},{columns - 1}]"
    return unary(f"i8{image}", "resize", f'"nearest", {grid}')


def core_enlarge(image: str, size: str, unit: str) -> str:
    return f'(x: i8{image}) -> resize(x, {size}, "nearest", [1,1], [0,0], {unit})'


ELEMENTWISE = [
    Limit(
        "bool",
        "no boolean tensors",
        unary("i8[3]", "tile", "[2]"),
        unary("bool[3]", "tile", "[2]"),
        REFUSED,
        "(x: bool[3]) -> repeat(x, [2])",
        stays_on_host=True,
    ),
    Limit(
        "condition",
        "no boolean tensors",
        binary("i32[8]", "tosa.maximum"),
        "(x: i32[8], y: i32[8]) -> tosa.select(tosa.greater(x, y), y, x)",
        REFUSED,
        "(x: i32[8], y: i32[8]) -> where(greater(x, y), y, x)",
    ),
    Limit(
        "bitwise and",
        "no bitwise",
        binary("i32[4]", "tosa.add"),
        binary("i32[4]", "tosa.bitwise_and"),
        REFUSED,
        binary("i32[4]", "bit_and"),
        stays_on_host=True,
    ),
    Limit(
        "bitwise not",
        "no bitwise",
        "(x: i32[4]) -> tosa.negate(x)",
        "(x: i32[4]) -> tosa.bitwise_not(x)",
        REFUSED,
        "(x: i32[4]) -> bit_not(x)",
    ),
    Limit(
        "division",
        "can't divide",
        binary("i32[4]", "tosa.mul"),
        binary("i32[4]", "tosa.intdiv"),
        REFUSED,
        binary("i32[4]", "div"),
        stays_on_host=True,
    ),
    Limit(
        "narrow shift",
        "shifts only 32-bit",
        shift("i32", "logical_left_shift"),
        shift("i8", "logical_left_shift"),
        REFUSED,
        "(x: i8[2,4]) -> shift_left(x, i8[4]{0, 1, 2, 7})",
    ),
    Limit(
        "rounding shift",
        "always rounds",
        shift("i32", "arithmetic_right_shift", ", round: true"),
        shift("i32", "arithmetic_right_shift"),
        COMPILED,
    ),
    Limit(
        "narrowing cast",
        "can't cast",
        unary("i16[8]", "cast", "i32"),
        unary("i32[8]", "cast", "i8"),
        COMPILED,
        "(x: i32[8]) -> cast(x, i8)",
    ),
]

MOVEMENT = [
    Limit(
        "gather",
        "can't index",
        unary("i8[1,4,3]", "slice", "[0,1,0], [1,2,3]"),
        "(x: i8[1,4,3], i: i32[1,2]) -> tosa.gather(x, i)",
        REFUSED,
        "(x: i8[4,3], i: i32[2]) -> take(x, i, 0)",
        stays_on_host=True,
    ),
    Limit(
        "flip of i32",
        "flips only 8-bit",
        unary("i16[1,3,4,2]", "reverse", "1"),
        unary("i32[1,3,4,2]", "reverse", "1"),
        COMPILED,
        "(x: i32[1,3,4,2]) -> reverse(x, 1)",
    ),
    Limit(
        "flip of channels",
        "flips only the height",
        unary("i8[2,3,4,5]", "reverse", "2"),
        unary("i8[2,3,4,5]", "reverse", "3"),
        COMPILED,
    ),
    Limit("slice of a batch", "slices a batch", clamped_slice(1), clamped_slice(2), CRASHED),
    Limit(
        "long transpose",
        "transposes axes of",
        transpose("i8[65536,2]", "[1,0]"),
        transpose("i8[65537,2]", "[1,0]"),
        REFUSED,
    ),
    Limit(
        "large transpose",
        "more than three axes",
        transpose("i8[2,2,256,256]", "[0,2,3,1]"),
        transpose("i8[2,2,257,256]", "[0,2,3,1]"),
        REFUSED,
    ),
    Limit(
        "large image transpose",
        "more than three axes",
        transpose("i8[1,2,257,256]", "[0,2,3,1]"),
        transpose("i8[2,257,256,2]", "[3,2,1,0]"),
        REFUSED,
    ),
    Limit(
        "transpose of i32",
        "transposes 32-bit",
        transpose("i32[2,3,4]", "[2,1,0]"),
        transpose("i32[2,3,4,5]", "[2,0,3,1]"),
        COMPILED,
    ),
    Limit(
        "deep transpose of i32",
        "transposes 32-bit",
        transpose("i32[2,3,16384]", "[1,0,2]"),
        transpose("i32[2,3,16385]", "[1,0,2]"),
        REFUSED,
    ),
]

REDUCTIONS = [
    Limit(
        "long sum",
        "sums at most",
        unary("i32[2,65536]", "reduce_sum", "1"),
        unary("i32[2,65537]", "reduce_sum", "1"),
        COMPILED,
    ),
    Limit(
        "wide sum",
        "along an inner axis",
        unary("i32[2,256,256]", "reduce_sum", "0"),
        unary("i32[2,257,256]", "reduce_sum", "0"),
        REFUSED,
    ),
    Limit(
        "maximum of i32",
        "finds the extremes",
        unary("i16[3,11]", "reduce_max", "1"),
        unary("i32[3,11]", "reduce_max", "1"),
        REFUSED,
    ),
    Limit(
        "long argmax",
        "at most 127",
        unary("i8[3,127]", "argmax", "1"),
        unary("i8[3,128]", "argmax", "1"),
        REFUSED,
        "(x: i8[3,128]) -> argmax(x, 1, i32)",
    ),
    Limit(
        "argmax of i16",
        "at most 127",
        unary("i8[9]", "argmax", "0"),
        unary("i16[9]", "argmax", "0"),
        REFUSED,
        "(x: i16[9]) -> argmax(x, 0, i32)",
    ),
    Limit(
        "inner argmax",
        "only along the channels",
        unary("i8[1,3,4,5]", "argmax", "3"),
        unary("i8[2,3,4,5]", "argmax", "1"),
        REFUSED,
    ),
    Limit(
        "large argmax",
        "only along the channels",
        unary("i8[256,256,2]", "argmax", "2"),
        unary("i8[257,256,2]", "argmax", "2"),
        COMPILED,
    ),
    Limit(
        "matmul of i16",
        "only 8-bit matrices",
        matmul(3, 8, 4),
        matmul(3, 8, 4, "i16"),
        REFUSED,
        "(x: i16[1,3,8], y: i16[1,8,4]) -> "
        "quantize(matmul(dequantize(x, 1e-4, 0), dequantize(y, 1e-4, 0)), 2e-3, 0, -32767, 32767, i16)",
    ),
    Limit("tall matmul", "rows and columns", matmul(65536, 2, 1), matmul(65537, 2, 1), COMPILED),
    Limit("deep matmul", "rows and columns", matmul(1, 65536, 1), matmul(1, 65537, 1), REFUSED),
]

CONVOLUTIONS = [
    Limit(
        "computed weights",
        "constant weights for a convolution",
        conv("[1,4,4,2]", "[3,2,2,2]"),
        "(x: i8[1,4,4,2], w: i8[3,2,2,2]) -> " + narrowed("tosa.conv2d(x, w, i32[1]{7})"),
        REFUSED,
        "(x: i8[1,2,4,4], w: i8[3,2,2,2]) -> quantize(conv(dequantize(x, 0.5, 3), dequantize(w, 0.25, 0), none, "
        "[1,1], [0,0], [0,0], [1,1]), 512.0, 0, -128, 127, i8)",
        stays_on_host=True,
    ),
    Limit(
        "computed 3D weights",
        "transposed or 3D",
        conv("[1,3,4,4,2]", "[3,2,2,2,2]", op="conv3d"),
        "(x: i8[1,3,4,4,2], w: i8[3,2,2,2,2]) -> " + narrowed("tosa.conv3d(x, w, i32[1]{7})"),
        REFUSED,
        "(x: i8[1,2,3,4,4], w: i8[3,2,2,2,2]) -> quantize(conv(dequantize(x, 0.5, 3), dequantize(w, 0.25, 0), none, "
        "[1,1,1], [0,0,0], [0,0,0], [1,1,1]), 512.0, 0, -128, 127, i8)",
        chip="ethos-u85",
    ),
    Limit(
        "padded stride",
        "convolves with a stride",
        conv("[2,10,10,3]", "[4,3,3,3]", ", [3,3], [1,1], [1,1]"),
        conv("[2,11,13,3]", "[4,5,3,3]", ", [4,5], [1,1], [1,1], [1,2]"),
        REFUSED,
    ),
    Limit(
        "patches of i16",
        "convolves with a stride",
        conv("[1,6,6,3]", "[4,3,3,3]", ", [3,3]", dtype="i16"),
        conv("[1,8,8,3]", "[4,4,4,3]", ", [4,4]", dtype="i16"),
        COMPILED,
    ),
    Limit(
        "depthwise stride",
        "convolves with a stride",
        conv("[1,10,10,2]", "[3,3,2,1]", ", [3,3], [1,1], [1,1]", "depthwise_conv2d"),
        conv("[1,9,9,2]", "[3,3,2,1]", ", [4,4], [1,1], [1,1]", "depthwise_conv2d"),
        REFUSED,
        quantized_conv("[1,2,9,9]", "[2,1,3,3]", "[4,4], [1,1], [1,1], [1,1], 2"),
    ),
    Limit(
        "tall kernel",
        "at most 64 rows",
        conv("[1,70,3,2]", "[3,64,2,2]"),
        conv("[1,133,3,2]", "[3,65,2,2]", ", [2,1], [1,0], [1,1], [2,1]"),
        COMPILED,
    ),
    Limit(
        "large kernel",
        "4,096 cells",
        conv("[1,2,2050,1]", "[1,2,2048,1]"),
        conv("[1,2,2050,1]", "[1,2,2049,1]"),
        COMPILED,
    ),
    Limit(
        "tall depthwise kernel",
        "at most 64 rows",
        conv("[1,70,3,2]", "[64,2,2,1]", op="depthwise_conv2d"),
        conv("[1,70,3,2]", "[65,2,2,1]", op="depthwise_conv2d"),
        COMPILED,
        quantized_conv("[1,2,70,3]", "[2,1,65,2]", "[1,1], [0,0], [0,0], [1,1], 2"),
    ),
    Limit(
        "3D kernel",
        "at most two axes",
        conv("[5,4,4,2]", "[3,2,2,2]"),
        conv("[1,5,4,4,2]", "[3,3,2,2,2]", ", [2,1,1], [1,0,0], [1,1,0]", "conv3d"),
        REFUSED,
        quantized_conv("[2,4,6,4,5]", "[6,2,3,2,2]", "[2,1,2], [1,0,0], [1,1,0], [1,1,1], 2"),
    ),
    Limit(
        "flat 3D kernel",
        "at most two axes",
        conv("[5,4,4,2]", "[3,2,2,2]", dtype="i16"),
        conv("[1,5,4,4,2]", "[3,1,2,2,2]", op="conv3d", dtype="i16"),
        REFUSED,
        "(x: i16[1,2,5,4,4]) -> quantize(conv_transpose(dequantize(x, 1.0, 0), "
        "dequantize(i8[3,2,1,2,2]{random 1}, 1.0, 0), none, [2,1,1], [0,0,0], [0,0,0], [1,1,1]), "
        "1024.0, 0, -32767, 32767, i16)",
    ),
    Limit(
        "many channels",
        "65,536 channels",
        conv("[1,1,1,65536]", "[1,1,1,65536]"),
        conv("[1,1,1,65537]", "[1,1,1,65537]"),
        REFUSED,
    ),
    Limit(
        "sum of weights",
        "add up to",
        conv("[1,1,2,32768]", "[1,1,2,32768]{127}"),
        conv("[1,1,2,32769]", "[1,1,2,32769]{127}"),
        COMPILED,
    ),
    Limit(
        "large bias",
        "40 bits",
        conv("[1,1,1,2]", "[1,1,1,2]", dtype="i16", bias=2**39 - 1),
        conv("[1,1,1,2]", "[1,1,1,2]", dtype="i16", bias=2**39),
        COMPILED,
        "(x: i16[1,2]) -> quantize(linear(dequantize(x, 1.0, 0), dequantize(i8[1,2]{3, 5}, 1.0, 0), "
        f"f32[1]{{{2**39}}}), {2**25}.0, 0, -32767, 32767, i16)",
    ),
    Limit(
        "transposed stride",
        "a stride of 1 or 2",
        conv("[1,3,3,2]", "[2,3,3,2]", ", [2,2]", "transpose_conv2d"),
        conv("[1,3,3,2]", "[2,3,3,2]", ", [3,3]", "transpose_conv2d"),
        REFUSED,
        quantized_conv("[1,2,3,3]", "[2,2,3,3]", "[3,3], [0,0], [0,0], [1,1]", "conv_transpose"),
    ),
    Limit(
        "transposed i16",
        "only on 8-bit tensors",
        conv("[1,3,3,2]", "[2,3,3,2]", op="transpose_conv2d"),
        conv("[1,3,3,2]", "[2,3,3,2]", op="transpose_conv2d", dtype="i16"),
        REFUSED,
        "(x: i16[1,2,3,3]) -> quantize(conv_transpose(dequantize(x, 1.0, 0), "
        "dequantize(i8[2,2,3,3]{random 1}, 1.0, 0), f32[2]{3000, -9000}, [1,1], [0,0], [0,0], [1,1]), "
        "1024.0, 0, -32767, 32767, i16)",
    ),
    Limit(
        "uneven transposed stride",
        "a stride of 1 or 2",
        conv("[1,1,3,2]", "[2,1,3,2]", ", [1,2]", "transpose_conv2d"),
        conv("[1,2,3,2]", "[2,1,3,2]", ", [1,2]", "transpose_conv2d"),
        REFUSED,
        quantized_conv("[1,2,2,3]", "[2,2,1,3]", "[1,2], [0,0], [0,0], [1,1]", "conv_transpose"),
    ),
    Limit(
        "long signal",
        "takes images of",
        conv("[1,1,65536,2]", "[1,3,2,1]", op="depthwise_conv2d"),
        conv("[1,1,65537,2]", "[1,3,2,1]", op="depthwise_conv2d"),
        COMPILED,
        quantized_conv("[1,2,65537]", "[2,1,3]", "[1], [0], [0], [1], 2"),
    ),
]

POOLS = [
    Limit(
        "long pool",
        "takes images of",
        unary("i8[1,1,65536,1]", "max_pool2d", "[1,3]"),
        unary("i8[1,1,65537,1]", "max_pool2d", "[1,3]"),
        COMPILED,
    ),
    Limit(
        "pool of many channels",
        "takes images of",
        unary("i8[1,1,2,65536]", "avg_pool2d", "[1,2]"),
        unary("i8[1,1,2,65537]", "avg_pool2d", "[1,2]"),
        REFUSED,
    ),
    Limit(
        "padded pool stride",
        "pools with a stride",
        unary("i8[1,10,10,2]", "avg_pool2d", "[3,3], [3,3], [1,1], [1,1]"),
        unary("i8[1,9,9,2]", "avg_pool2d", "[3,3], [4,4], [1,1], [1,1]"),
        REFUSED,
    ),
    Limit(
        "tiled pool",
        "pools with a stride",
        unary("i8[2,6,6,2]", "max_pool2d", "[3,3], [3,3]"),
        unary("i8[2,8,10,2]", "max_pool2d", "[4,5], [4,5]"),
        COMPILED,
    ),
    Limit(
        "tall pool",
        "at most 256 rows",
        unary("i8[1,258,2,2]", "avg_pool2d", "[256,2]"),
        unary("i8[1,258,2,2]", "avg_pool2d", "[257,2]"),
        COMPILED,
    ),
    Limit(
        "large pool",
        "at most 256 rows",
        unary("i8[1,256,256,1]", "avg_pool2d", "[256,256]"),
        unary("i8[1,256,257,1]", "avg_pool2d", "[256,257]"),
        COMPILED,
        "(x: i8[1,1,256,257]) -> quantize(mean(dequantize(x, 0.5, 3), [2,3]), 0.5, 3, -128, 127, i8)",
    ),
    Limit(
        "padded average",
        "at most 8 by 8",
        unary("i8[1,9,9,2]", "avg_pool2d", "[8,8], [1,1], [1,1], [1,1]"),
        unary("i8[1,9,9,2]", "avg_pool2d", "[9,9], [1,1], [1,1], [1,1]"),
        REFUSED,
        "(x: i8[1,2,9,9]) -> quantize(avg_pool(dequantize(x, 0.5, 3), [9,9], [1,1], [1,1], [1,1]), "
        "0.5, 3, -128, 127, i8)",
    ),
    Limit(
        "small batch",
        "one image at a time",
        unary("i8[1,4,4,2]", "avg_pool2d", "[2,2]"),
        unary("i8[2,4,4,2]", "avg_pool2d", "[2,2]"),
        COMPILED,
    ),
    Limit(
        "large batch",
        "one image at a time",
        unary("i16[1,4,4,2]", "avg_pool2d", "[2,2]"),
        unary("i16[5,4,4,2]", "avg_pool2d", "[2,2]"),
        COMPILED,
    ),
    Limit(
        "resized batch",
        "one image at a time",
        enlarge("[1,3,3,2]", 4, 4),
        enlarge("[2,3,3,2]", 4, 4),
        REFUSED,
        core_enlarge("[2,2,3,3]", "[12,12]", "[4,4]"),
    ),
    Limit(
        "bilinear",
        "no bilinear",
        enlarge("[1,3,3,2]", 2, 2),
        "(x: i8[1,3,3,2]) -> "
        'tosa.rescale(tosa.resize(x, "bilinear", [4,2,4,2], [-1,-1], [1,1]), [1073741824], [34], 0, 0, i8)',
        REFUSED,
        '(x: i8[1,2,3,3]) -> quantize(resize(dequantize(x, 0.5, 3), [6,6], "linear", [2,2], [-1,-1], [4,4]), '
        "0.5, 3, -128, 127, i8)",
    ),
    Limit(
        "large factor",
        "by 2, 4 or 8",
        enlarge("[1,2,3,2]", 8, 8),
        enlarge("[1,2,3,2]", 16, 16),
        REFUSED,
        core_enlarge("[1,2,2,3]", "[32,48]", "[16,16]"),
    ),
    Limit(
        "uneven factors",
        "by 2, 4 or 8",
        enlarge("[1,1,1,2]", 2, 2),
        enlarge("[1,2,3,2]", 2, 4),
        COMPILED,
        core_enlarge("[1,2,2,3]", "[4,12]", "[2,4]"),
    ),
]

# Past these, Vela's stream is wrong, or it refuses what it lists. docs/reference/vela-faults.md has the details.
FAULTS = [
    Limit(
        "cast to 8 bits",
        "from 16 bits to 8 saturates",
        unary("i8[4,8]", "cast", "i16"),
        unary("i16[4,8]", "cast", "i8"),
        COMPILED,
        "(x: i16[4,8]) -> cast(x, i8)",
    ),
    Limit(
        "result narrower than the stride",
        "at least as large as its stride",
        conv("[1,8,2,1]", "[8,3,3,1]", ", [2,2], [-1,-1], [-1,-1]", "transpose_conv2d"),
        conv("[1,8,1,1]", "[8,3,3,1]", ", [2,2], [-1,-1], [-1,-1]", "transpose_conv2d"),
        REFUSED,
        quantized_conv("[1,1,8,1]", "[8,1,3,3]", "[2,2], [1,1], [1,1], [1,1]", "conv_transpose"),
    ),
    Limit(
        "long padded stride",
        "without padding or dilation",
        conv("[1,7,7,3]", "[4,3,3,3]", ", [4,4]"),
        conv("[1,9,9,3]", "[4,3,3,3]", ", [4,4], [1,1], [1,1]"),
        COMPILED,
        chip="ethos-u85",
    ),
    Limit(
        "long padded stride of a pool",
        "a pool's stride above 3",
        unary("i8[1,7,7,3]", "max_pool2d", "[3,3], [4,4]"),
        unary("i8[1,9,9,3]", "max_pool2d", "[3,3], [4,4], [1,1], [1,1]"),
        COMPILED,
        chip="ethos-u85",
    ),
    Limit(
        "long depthwise stride",
        "depthwise convolution with a stride above 3",
        conv("[1,9,9,16]", "[3,3,16,1]", ", [3,3]", "depthwise_conv2d"),
        conv("[1,11,11,16]", "[3,3,16,1]", ", [4,4]", "depthwise_conv2d"),
        COMPILED,
        quantized_conv("[1,16,11,11]", "[16,1,3,3]", "[4,4], [0,0], [0,0], [1,1], 16"),
        chip="ethos-u85",
    ),
    Limit(
        "large padded average of a batch",
        "padded average of more than 8 by 8",
        unary("i8[1,9,9,2]", "avg_pool2d", "[9,9], [1,1], [4,4], [4,4]"),
        unary("i8[2,9,9,2]", "avg_pool2d", "[9,9], [1,1], [4,4], [4,4]"),
        COMPILED,
        chip="ethos-u85",
    ),
]

LIMITS = ELEMENTWISE + MOVEMENT + REDUCTIONS + CONVOLUTIONS + POOLS + FAULTS
