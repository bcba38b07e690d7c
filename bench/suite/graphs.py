"""Large synthetic graphs, in our text form and in MLIR's, and rules that never fire on them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

Shape = tuple[int, ...]
INPUT: Shape = (2, 3, 4)
RESHAPES: tuple[Shape, ...] = (INPUT, (6, 4), (24,), (2, 12), (4, 6), (3, 8))
ROTATE: Shape = (1, 2, 0)
ROTATE_BACK: Shape = (2, 0, 1)
BINARY = ("add", "maximum")


class Step(NamedTuple):
    """An op on the result before it. A binary op also reads the graph's input."""

    op: str
    argument: Shape = ()


def reshape_steps() -> Iterator[Step]:
    shapes = itertools.islice(itertools.cycle(RESHAPES), 1, None)
    while True:
        yield from (Step("view", next(shapes)) for _ in range(3))
        yield Step("abs")


def transpose_steps() -> Iterator[Step]:
    return itertools.cycle([Step("permute", ROTATE), Step("permute", ROTATE_BACK), Step("abs")])


def mix_steps() -> Iterator[Step]:
    """One pair of transposes cancels in every hundred ops."""
    for unit in itertools.count(1):
        yield from (Step("abs"), Step("add"), Step("tanh"), Step("view", (6, 4)), Step("sigmoid"), Step("view", INPUT))
        yield from (Step("maximum"), Step("permute", ROTATE))
        last = [Step("exp"), Step("permute", ROTATE_BACK)]
        yield from reversed(last) if unit % 10 == 0 else last


# The steps of each graph, and how many make a unit.
CHAINS: dict[str, tuple[Callable[[], Iterator[Step]], int]] = {
    "reshape": (reshape_steps, 4),
    "transpose": (transpose_steps, 3),
    "mix": (mix_steps, 10),
}


def _whole_units(name: str, ops: int) -> Iterator[Step]:
    steps, unit = CHAINS[name]
    return itertools.islice(steps(), ops + -ops % unit)


def _rir_chain(steps: Iterable[Step]) -> Iterator[str]:
    yield f"(v0: f32{list(INPUT)})"
    last = 0
    for last, (op, argument) in enumerate(steps, 1):
        rest = ", v0" if op in BINARY else f", {list(argument)}" if argument else ""
        yield f"v{last} = {op}(v{last - 1}{rest})"
    yield f"-> v{last}"


def _mlir_type(shape: Shape) -> str:
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


def _mlir_chain(steps: Iterable[Step], major: int) -> Iterator[str]:
    """MLIR 21 made permutations attributes and shapes operands; before, it was the other way round."""
    recent = major >= 21
    lines = []
    if recent:
        for i, target in enumerate(RESHAPES):
            values = f"dense<{list(target)}> : tensor<{len(target)}xindex>"
            lines.append(f"%s{i} = tosa.const_shape {{values = {values}}} : () -> !tosa.shape<{len(target)}>")
    else:
        for order in (ROTATE, ROTATE_BACK):
            lines.append(
                f'%p{order[0]} = "tosa.const"() {{value = dense<{list(order)}> : tensor<3xi32>}} : () -> tensor<3xi32>'
            )
    shape, last = INPUT, 0
    for last, (op, argument) in enumerate(steps, 1):
        rest, types = "", _mlir_type(shape)
        listed = ", ".join(map(str, argument))
        if op == "view":
            op, shape = "reshape", argument
            rest = f", %s{RESHAPES.index(shape)}" if recent else f" {{new_shape = array<i64: {listed}>}}"
            types += f", !tosa.shape<{len(shape)}>" if recent else ""
        elif op == "permute":
            op, shape = "transpose", tuple(shape[axis] for axis in argument)
            rest = f" {{perms = array<i32: {listed}>}}" if recent else f", %p{argument[0]}"
            types += "" if recent else ", tensor<3xi32>"
        elif op in BINARY:
            rest, types = ", %0", f"{types}, {types}"
        lines.append(f"%{last} = tosa.{op} %{last - 1}{rest} : ({types}) -> {_mlir_type(shape)}")
    yield f"func.func @main(%0: {_mlir_type(INPUT)}) -> {_mlir_type(shape)} {{"
    yield from lines
    yield f"return %{last} : {_mlir_type(shape)}\n}}"


def _fan_out(ops: int) -> Iterator[str]:
    """Half the ops read the input, each with a bound of its own so that none merge; the others sum them."""
    yield f"(v0: f32{list(INPUT)})"
    total = 0
    for i in range(1, ops, 2):
        yield f"v{i} = clamp(v0, min: {i}.5)"
        yield f"v{i + 1} = add(v{total}, v{i})"
        total = i + 1
    yield f"-> v{total}"


def _alternating(ops: int) -> Iterator[str]:
    """TOSA has no `topk`, so each `tanh` is a delegate of its own."""
    yield f"(v0: f32{list(INPUT)})"
    for i in range(1, ops + 1):
        yield f"v{i} = tanh(v{i - 1})" if i % 2 else f"v{i} = topk(v{i - 1}, 4, 2)[0]"
    yield f"-> v{ops}"


SHAPES: dict[str, Callable[[int], Iterator[str]]] = {
    "chain": lambda ops: _rir_chain(_whole_units("mix", ops)),
    "fan-out": _fan_out,
    "alternating": _alternating,
}


def _idle_rules(count: int) -> Iterator[str]:
    """Rooted at the ops of the chains. Two in three differ from them in an operand's op, the rest in an argument."""
    unary = ("abs", "tanh", "sigmoid", "exp")
    roots = [f"{op}(%s)" for op in unary] + [f"{op}(%s, y)" for op in BINARY] + ["view(%s, s)", "permute(%s, p)"]
    for i in range(count):
        root = roots[i % len(roots)]
        operand = (f"clamp(x, min: {i}.5)", f"log(clamp(x, max: {i}.5))", f"view(x, [{i + 25}])")[i % 3]
        yield f"/// Matches nothing in the benchmarks' graphs.\nrule idle_{i}:\n  {root % operand} => {root % 'x'}\n"


def _cached(path: Path, lines: Iterable[str]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("w") as file:
            file.writelines(line + "\n" for line in lines)
        partial.rename(path)
    return path


class Graphs:
    """Writes each file into a folder when it is first asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def rir(self, name: str, ops: int) -> Path:
        lines = _rir_chain(_whole_units(name, ops)) if name in CHAINS else SHAPES[name](ops)
        return _cached(self.folder / f"{name}_{ops}.rir", lines)

    def mlir(self, name: str, ops: int, major: int) -> Path:
        return _cached(self.folder / f"{name}_{ops}.{major}.mlir", _mlir_chain(_whole_units(name, ops), major))

    def idle_rules(self, count: int) -> Path:
        return _cached(self.folder / f"idle_{count}.rules", _idle_rules(count))
