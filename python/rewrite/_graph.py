"""A graph as plain data. Dtypes are named as in `.rir` text: "f32", "i8", "bool" and so on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor. All its uses are this one object, so it can be the key of a dictionary."""

    number: int
    """Counted from 0 in each graph: the inputs, and then each node's results."""
    dtype: str
    shape: tuple[int, ...]
    name: str = ""
    """What callers know an input by."""
    constant: NDArray[Any] | None = field(default=None, repr=False)
    """The read-only elements of a `const` node's result. bf16 is widened to float32, and i48 to int64."""


@dataclass(frozen=True)
class Origin:
    """The op of the user's model that a node came from. What is unknown is empty."""

    op: str
    name: str
    module: str
    line: str


@dataclass(frozen=True, eq=False)
class Node:
    """One op of a graph. A constant is a node whose op is `const`."""

    op: str
    arguments: dict[str, Any]
    """By parameter, in order: a `Value`, bool, int, float, string, dtype's name, None, region's `Graph`, or a list."""
    results: tuple[Value, ...]
    origin: Origin | None
    rule: str
    """The rule that made the node, if one did."""


@dataclass(frozen=True, eq=False)
class Graph:
    """What `read_graph` returns."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    """Each comes after those whose results it uses."""
    outputs: tuple[Value, ...]
    state: dict[Value, NDArray[Any]]
    """The inputs that callers don't pass, and their first contents."""
    updates: dict[Value, Value]
    """The inputs that the graph writes to, and what each holds afterwards."""
    delegates: tuple[Delegate, ...]
    """What the `delegate` nodes of a compiled program call."""


@dataclass(frozen=True, eq=False)
class Delegate:
    """A part of a compiled program that the accelerator runs in one call."""

    backend: str
    graph: Graph
    payload: bytes = field(repr=False)
    compile_specs: dict[str, str]
