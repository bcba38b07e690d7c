"""Asks the compiler which inputs a model takes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rewrite import _process

# An input in the heading of `.rir` text, such as `x: f32[2,3]`, `v1 "any name": i64[]` or `count: i32[1] = {7}`.
INPUT = re.compile(r'(?P<word>\w+)(?: "(?P<name>(?:\\.|[^"\\])*)")?: (?P<dtype>\w+)\[(?P<shape>[\d,]*)\](?P<state> =)?')


class Input(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}{list(self.shape)}"


def inputs_of(model: Path, own_ops: Sequence[str], folder: Path) -> list[Input]:
    """Those that a caller passes, which state is not. Unlike `.rwb`, the text leaves the weights unread."""
    text = _process.run(["show", *own_ops, "--", str(model)], folder).printed
    heading = text.partition("\ngraph (")[2].partition("\n")[0]
    return [
        Input(found["name"] or found["word"], found["dtype"], tuple(map(int, re.findall(r"\d+", found["shape"]))))
        for found in INPUT.finditer(heading)
        if not found["state"]
    ]
