"""Small float models, in the text form, that a host with integer kernels should run without floats once quantized."""

import numpy as np


def weight(shape: str, seed: int) -> str:
    return f"mul(f32[{shape}]{{random {seed}}}, f32[]{{0.2}})"


def conv(x: str, shape: str, geometry: str, op: str = "conv") -> str:
    return f"{op}({x}, {weight(shape, 1)}, {weight(shape.split(',', maxsplit=1)[0], 2)}, {geometry})"


SAME = "[1,1], [1,1], [1,1], [1,1]"
POINTWISE = "[1,1], [0,0], [0,0], [1,1]"

# By name: the shape of the input `x`, and the lines of the graph.
MODELS = {
    "residual block": (
        (1, 4, 6, 5),
        f"""a = clamp({conv("x", "4,4,3,3", SAME)}, 0, 6)
            b = clamp({conv("a", "4,1,3,3", SAME + ", 4")}, 0)
            -> clamp(add({conv("b", "4,4,1,1", POINTWISE)}, a), 0)""",
    ),
    "uneven padding": ((1, 3, 8, 7), f"-> {conv('x', '5,3,3,2', '[2,1], [0,2], [1,0], [1,2]')}"),
    "depthwise": (
        (1, 3, 7, 7),
        f"""a = {conv("x", "3,1,5,5", "[1,1], [2,2], [2,2], [1,1], 3")}
            -> {conv("a", "6,1,3,3", "[2,2], [1,1], [1,1], [1,1], 3")}""",
    ),
    "groups and a batch": (
        (2, 4, 5, 5),
        f"-> {conv(conv('x', '6,2,3,3', SAME + ', 2'), '6,1,3,3', SAME + ', 6')}",
    ),
    "signal": ((1, 4, 12), f"-> max_pool({conv('x', '8,4,3', '[2], [1], [1], [1]')}, [2], [2], [0], [0], [1])"),
    "row": ((1, 4, 1, 12), f"-> {conv('x', '4,4,1,3', '[1,2], [0,1], [0,1], [1,1]')}"),
    "transposed": ((1, 3, 4, 4), f"-> {conv('x', '2,3,3,3', '[2,2], [1,1], [0,0], [1,1]', 'conv_transpose')}"),
    "pools": (
        (2, 3, 9, 8),
        """a = max_pool(x, [3,3], [2,2], [1,1], [1,1], [1,1])
           -> avg_pool(max_pool(a, [2,2], [1,1], [0,0], [1,0], [1,1]), [3,3], [1,1], [1,1], [1,1])""",
    ),
    "classifier": (
        (1, 2, 4, 4),
        f"""a = view({conv("x", "4,2,3,3", SAME)}, [1,64])
            -> softmax(linear(a, {weight("5,64", 3)}, {weight("5", 4)}), 1)""",
    ),
    "squeeze and excite": (
        (1, 4, 5, 5),
        f"""a = {conv("x", "8,4,3,3", SAME)}
            -> mul(silu(a), sigmoid({conv("mean(a, [2,3])", "8,8,1,1", POINTWISE)}))""",
    ),
    "attention": (
        (2, 6, 8),
        f"""q = linear(x, {weight("8,8", 1)})
            k = linear(x, {weight("8,8", 2)})
            -> matmul(softmax(mul(matmul(q, permute(k, [0,2,1])), f32[]{{0.35}}), 2), x)""",
    ),
    "layer norm": ((3, 16), f"-> gelu(layer_norm(x, f32[16]{{random 1}}, {weight('16', 2)}, 1, 1e-5))"),
    "arithmetic": (
        (4, 6),
        f"-> maximum(sub(tanh(x), mul(x, sum(x, [0]))), add(x, {weight('6', 1)}))",
    ),
    "movement": (
        (2, 3, 4),
        """a = pad(permute(x, [2,0,1]), [0,1,0], [0,0,0])
           -> tanh(concat([a, view(slice(repeat(x, [2,1,1]), 2, 0, 3), [4,3,3])], 1))""",
    ),
}


def write_model(name: str, folder) -> np.ndarray:
    """Writes model.rir and calibration.npz, and returns the samples."""
    shape, lines = MODELS[name]
    (folder / "model.rir").write_text(f"graph (x: f32{list(shape)})\n{lines}\n")
    samples = np.random.default_rng(0).normal(size=(8, *shape)).astype(np.float32)
    np.savez(folder / "calibration.npz", x=samples)
    return samples


def decibels(found: np.ndarray, wanted: np.ndarray) -> float:
    return float(10 * np.log10(np.sum(wanted.astype(float) ** 2) / max(np.sum((found - wanted) ** 2.0), 1e-30)))
