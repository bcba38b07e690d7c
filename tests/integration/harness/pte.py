"""Reads a .pte with ExecuTorch's own schema, and runs it with the TOSA reference model in place of the accelerator."""

import copy
import json
import math
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from harness.runtime import EXECUTORCH, DelegateRunner, Method, Module
from harness.tensors import TensorType
from harness.tosa import Tosa

DTYPES = {
    "BOOL": np.bool_,
    "BYTE": np.uint8,
    "CHAR": np.int8,
    "SHORT": np.int16,
    "INT": np.int32,
    "LONG": np.int64,
    "HALF": np.float16,
    "BFLOAT16": bfloat16,
    "FLOAT": np.float32,
    "DOUBLE": np.float64,
}


def read_plans(path: Path) -> dict[str, dict]:
    with tempfile.TemporaryDirectory() as folder:
        flatc = [EXECUTORCH / "data/bin/flatc", "--json", "--strict-json", "--defaults-json", "-o", folder]
        subprocess.run([*flatc, EXECUTORCH / "schema/program.fbs", "--", path], check=True)
        text = (Path(folder) / f"{path.stem}.json").read_text()
    # flatc and Python spell the floats that JSON lacks differently.
    text = re.sub(r"(?<=\s)(-?)inf(?=,?\n)", r"\1Infinity", re.sub(r"(?<=\s)-?nan(?=,?\n)", "NaN", text))
    return {plan["name"]: plan for plan in json.loads(text)["execution_plan"]}


def _fits(declared: TensorType, passed: TensorType) -> bool:
    """A delegate sees only bytes, so the shapes may differ; and TOSA's integers have no sign."""
    dtype = np.dtype(np.int8) if passed.dtype == np.uint8 else passed.dtype
    return declared.dtype == dtype and math.prod(declared.shape) == math.prod(passed.shape)


class Pte:
    """The first method of a loaded program. Its buffers keep their state from one `run` to the next.

    A payload that only hardware can run is replaced by the graph that `--artifacts` kept in `artifacts`, unless
    `run_delegate` is given to run it some other way.
    """

    def __init__(self, path: Path, artifacts: Path | None = None, run_delegate: DelegateRunner | None = None) -> None:
        self._module = Module(path)
        self._artifacts = artifacts
        self._run_delegate = run_delegate
        self.plans = read_plans(path)
        self._load(next(iter(self.plans)))

    def method(self, name: str) -> "Pte":
        """Loads a further method, which shares this one's memory."""
        other = copy.copy(self)
        other._artifacts = self._artifacts and self._artifacts / name
        other._load(name)
        return other

    def _load(self, name: str) -> None:
        self._method = Method(self._module, name)
        self.plan = self.plans[name]
        self.inputs = self._tensor_types(self.plan["inputs"])
        self.outputs = self._tensor_types(self.plan["outputs"])
        self.backend_ids: list[str] = [delegate["id"] for delegate in self.plan["delegates"]]
        self.payloads: dict[int, bytes] = {}
        """By delegate, as the runtime handed them over during `run`."""

    def host_kernels(self) -> Counter[str]:
        """How often each kernel, such as `aten::add`, is called."""
        return Counter(self.plan["operators"][call["op_index"]]["name"] for call in self._calls("KernelCall"))

    def argument_types(self, delegate: int) -> list[TensorType]:
        """Those of the delegate's inputs, then those of its outputs."""
        call = next(call for call in self._calls("DelegateCall") if call["delegate_index"] == delegate)
        return self._tensor_types(call["args"])

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        contents = [kind.to_bytes(array) for kind, array in zip(self.inputs, inputs, strict=True)]
        results = self._method(contents, self._call_delegate)
        return [kind.from_bytes(result) for kind, result in zip(self.outputs, results, strict=True)]

    def _calls(self, kind: str) -> list[dict]:
        steps = (step for chain in self.plan["chains"] for step in chain["instructions"])
        return [step["instr_args"] for step in steps if step["instr_args_type"] == kind]

    def _tensor_types(self, indices: list[int]) -> list[TensorType]:
        values = (self.plan["values"][i] for i in indices)
        tensors = [value["val"] for value in values if value["val_type"] == "Tensor"]
        return [
            TensorType(np.dtype(DTYPES[t["scalar_type"]]), tuple(t["sizes"]), tuple(t["dim_order"])) for t in tensors
        ]

    def _graph_of(self, index: int, payload: bytes) -> Tosa:
        if self.backend_ids[index] == "TOSABackend":
            return Tosa(payload)
        assert self._artifacts, f"running a delegate for {self.backend_ids[index]} needs the folder of artifacts"
        return Tosa((self._artifacts / f"delegate_{index}.tosa").read_bytes())

    def _call_delegate(self, index: int, payload: bytes, arguments: list[bytes]) -> list[bytes]:
        self.payloads[index] = payload
        if self._run_delegate:
            return self._run_delegate(index, payload, arguments)
        graph = self._graph_of(index, payload)
        for declared, passed in zip(graph.inputs + graph.outputs, self.argument_types(index), strict=True):
            assert _fits(declared, passed), f"delegate {index} has {declared} where its call has {passed}"
        inputs = [kind.from_bytes(content) for kind, content in zip(graph.inputs, arguments, strict=False)]
        return [result.tobytes() for result in graph.run(inputs)]


def run_pte(path: Path, inputs: Sequence[np.ndarray], artifacts: Path | None = None) -> list[np.ndarray]:
    return Pte(path, artifacts).run(inputs)
