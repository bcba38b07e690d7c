"""The result of a compile."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rewrite import _process, _run
from rewrite._options import FilePath


def _write_whole(path: FilePath, content: bytes) -> None:
    destination = Path(path).resolve()
    if destination.exists() and not destination.is_file():
        destination.write_bytes(content)
        return
    with tempfile.TemporaryDirectory(prefix=".rewrite-", suffix=".tmp", dir=destination.parent) as folder:
        draft = Path(folder, destination.name)
        draft.write_bytes(content)
        draft.replace(destination)


@dataclass(frozen=True)
class Program:
    """A compiled model."""

    data: bytes = field(repr=False)
    """The contents of the `.pte` file."""
    report: dict[str, Any] = field(repr=False)
    """What `--report FILE.json` writes: memory, cycles, accuracy and placement."""
    summary: str
    """What `rewrite compile` prints."""
    _page: str = field(default="", repr=False, compare=False)
    _artifacts: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    _own_ops: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def save(self, path: FilePath) -> None:
        """Writes the file whole, or leaves an earlier one as it was."""
        _write_whole(path, self.data)

    def save_report(self, path: FilePath) -> None:
        """Writes the report as an `.html` page or as `.json`, whole or not at all."""
        forms = {".html": self._page, ".json": json.dumps(self.report, indent=2) + "\n"}
        extension = Path(path).suffix.lower()
        if extension not in forms:
            raise ValueError("the report must end in .json or .html")
        _write_whole(path, forms[extension].encode())

    def run(self, *inputs: Any, method: str | None = None, state: FilePath | None = None) -> Any:
        """Evaluates the program on this machine, and returns a NumPy array, or a tuple if there isn't just one result.

        The inputs are tensors or arrays of the types in `report["inputs"]`. `method` names one of several. A call
        starts from the initial state, unless `state` names an `.npz` file, in which calls then hand it on.

        Results in bfloat16 are widened to float32. Your own descriptor and rule files are read again, so they must
        still be where they were.

        Raises:
            CompileError: The inputs don't suit the program.
        """
        with tempfile.TemporaryDirectory(prefix="rewrite-") as name:
            folder = Path(name)
            for file, content in {"model.pte": self.data, **self._artifacts}.items():
                (folder / file).parent.mkdir(exist_ok=True)
                (folder / file).write_bytes(content)
            arguments = [*self._own_ops, *([f"--artifacts={folder}"] if self._artifacts else [])]
            named = {"method": method, "state": state}
            arguments += [f"--{option}={os.fspath(value)}" for option, value in named.items() if value is not None]
            results, warnings = _run.evaluate(folder / "model.pte", inputs, arguments, folder)
        _process.warn_caller(warnings)
        return results
