"""Reads the examples of pattern files, as `rewrite test --print-examples` prints them, for the recording scripts."""

import abc
import json
import re
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

TOKEN = re.compile(r'"[^"]*"|->|[-+\w.]+|\S')
LITERALS = {"none": None, "true": True, "false": False}

Item = TypeVar("Item")
Tensor = TypeVar("Tensor")


def examples_in(files: list[Path], program: Path) -> list[str]:
    command: list[str | Path] = [program, "test", "--print-examples", *files]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    examples = [example.strip() for example in re.split(r"^given ", printed, flags=re.MULTILINE)[1:]]
    return list(dict.fromkeys(examples))  # the members of a family may share one


class GraphRunner(abc.ABC, Generic[Tensor]):
    """Reads one example, running each op as it goes. `dtypes` gives the framework's own for each of our names."""

    def __init__(self, text: str, dtypes: Mapping[str, Any]) -> None:
        self.tokens: list[str] = ["", "", *reversed(TOKEN.findall(text))]
        self.dtypes = dtypes
        self.values: dict[str, Tensor] = {}

    @abc.abstractmethod
    def tensor(self, dtype: Any, shape: list[int], elements: list[Any]) -> Tensor:
        """One element may stand for all."""

    @abc.abstractmethod
    def call(self, name: str, arguments: list[tuple[str, Any]], outputs: int) -> list[Tensor]:
        """A positional argument has an empty name."""

    def run(self) -> list[Tensor]:
        self.items("(", self.read_input, ")")
        while not self.accept("->"):
            names = self.names()
            self.expect("=")
            if self.tokens[-1] in self.dtypes:
                results = [self.constant()]
            else:
                results = self.call(self.tokens.pop(), self.items("(", self.argument, ")"), len(names))
            self.values.update(zip(names, results, strict=True))
        return [self.values[name] for name in self.names()]

    def accept(self, token: str) -> bool:
        found = self.tokens[-1] == token
        if found:
            self.tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise ValueError(f"expected `{token}`, but found `{self.tokens[-1]}`")

    def items(self, opening: str, read: Callable[[], Item], closing: str) -> list[Item]:
        self.expect(opening)
        found = []
        while not self.accept(closing):
            found.append(read())
            self.accept(",")
        return found

    def names(self) -> list[str]:
        found = [self.tokens.pop()]
        while self.accept(","):
            found.append(self.tokens.pop())
        return found

    def read_input(self) -> None:
        name = self.tokens.pop()
        self.expect(":")
        self.values[name] = self.constant()

    def constant(self) -> Tensor:
        dtype = self.dtypes[self.tokens.pop()]
        shape = self.items("[", self.term, "]")
        self.accept("=")
        return self.tensor(dtype, shape, self.items("{", self.term, "}"))

    def argument(self) -> tuple[str, Any]:
        key = self.tokens.pop() if self.tokens[-2] == ":" else ""
        self.accept(":")
        return key, self.term()

    def term(self) -> Any:
        if self.tokens[-1] == "[":
            return self.items("[", self.term, "]")
        token = self.tokens.pop()
        for known in (self.values, LITERALS, self.dtypes):
            if token in known:
                return known[token]
        return float(token) if token.lstrip("-") in ("inf", "nan") else json.loads(token)
