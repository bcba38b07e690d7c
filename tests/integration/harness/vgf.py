"""Executes a .vgf file on Arm's emulation layer for Vulkan, over Mesa's software driver, so with no GPU."""

import json
import os
import platform
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from harness.tensors import TensorType, as_bits_if_bfloat16

TIMEOUT_SECONDS = 600
RUNNER = Path(sysconfig.get_path("scripts")) / "scenario_runner"
EMULATION = Path(sysconfig.get_path("platlib")) / "emulation_layer/deploy"
LAVAPIPE = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")
FORMATS = {
    "bool": "R8_BOOL_ARM",
    "int8": "R8_SINT",
    "int16": "R16_SINT",
    "int32": "R32_SINT",
    "float16": "R16_SFLOAT",
    "bfloat16": "R16_SFLOAT_FPENCODING_BFLOAT16_ARM",
    "float32": "R32_SFLOAT",
}


def _environment() -> dict[str, str]:
    # Debian's loader stacks layers in the order that it finds them, so they are named one by one, Graph first.
    manifests = [f"{EMULATION}/share/vulkan/explicit_layer.d/VkLayer_{layer}.json" for layer in ("Graph", "Tensor")]
    return {
        **os.environ,
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(EMULATION / "lib"), os.environ.get("LD_LIBRARY_PATH")])),
        "VK_LAYER_PATH": os.pathsep.join(manifests),
        "VK_INSTANCE_LAYERS": "VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation",
        "VK_DRIVER_FILES": str(LAVAPIPE),
    }


def _scenario(path: Path, types: Sequence[TensorType], input_count: int) -> dict:
    """Binding i is the file `i.npy`: first the inputs, then the outputs."""
    resources: list[dict] = [{"graph": {"uid": "graph", "src": str(path.resolve())}}]
    for i, kind in enumerate(types):
        access, role = ("readonly", "src") if i < input_count else ("writeonly", "dst")
        described = {"dims": kind.shape, "format": f"VK_FORMAT_{FORMATS[kind.dtype.name]}", "shader_access": access}
        resources.append({"tensor": {"uid": f"tensor_{i}", role: f"{i}.npy", **described}})
    bindings = [{"set": 0, "id": i, "resource_ref": f"tensor_{i}"} for i in range(len(types))]
    return {"resources": resources, "commands": [{"dispatch_vgf": {"graph_ref": "graph", "bindings": bindings}}]}


def run_vgf(
    path: Path, inputs: Sequence[np.ndarray], output_types: Sequence[TensorType | tuple[DTypeLike, Sequence[int]]]
) -> list[np.ndarray]:
    """Each output type is a `TensorType` or a pair such as `("int8", [2, 3])`."""
    outputs = [t if isinstance(t, TensorType) else TensorType(np.dtype(t[0]), tuple(t[1])) for t in output_types]
    types = [TensorType(array.dtype, array.shape) for array in inputs] + outputs
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, array in enumerate(inputs):
            np.save(folder / f"{i}.npy", as_bits_if_bfloat16(array.copy(order="C"), "V2"))
        (folder / "scenario.json").write_text(json.dumps(_scenario(path, types, len(inputs))))
        command = [RUNNER, "--scenario", folder / "scenario.json", "--output", folder]
        ran = subprocess.run(command, env=_environment(), capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        assert ran.returncode == 0, f"the emulator fails on {path.name}:\n{ran.stdout}{ran.stderr}"
        return [kind.from_bytes(np.load(folder / f"{i}.npy").tobytes()) for i, kind in enumerate(outputs, len(inputs))]
