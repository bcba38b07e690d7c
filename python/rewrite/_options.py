"""Reads what the package must know from the arguments that a user passes on to the program."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

FilePath = str | os.PathLike[str]


def as_arguments(options: Sequence[FilePath]) -> list[str]:
    if isinstance(options, str):
        raise TypeError(f"options is a list of arguments, as in {options.split()}")
    return [os.fspath(option) for option in options]


def values_of(option: str, arguments: Sequence[str]) -> list[str]:
    """Whether given as `--option value` or as `--option=value`."""
    return [
        argument if before == option else argument.removeprefix(f"{option}=")
        for before, argument in itertools.pairwise(["", *arguments])
        if before == option or argument.startswith(f"{option}=")
    ]


def for_own_ops(target: FilePath, arguments: Sequence[str]) -> tuple[str, ...]:
    """The arguments that tell other verbs of a user's ops, from any working directory.

    The files are named and not copied, since they may import others beside them.
    """
    descriptor = Path(target).absolute() if Path(target).is_file() else os.fspath(target)
    rules = (Path(file).absolute() for file in values_of("--rules", arguments))
    return (f"--target={descriptor}", *(f"--rules={file}" for file in rules))


def first_sizes(arguments: Sequence[str]) -> list[str]:
    """The arguments that give each symbolic size the first of its values."""
    return [f"--size={size.partition(',')[0]}" for size in values_of("--size", arguments)]
