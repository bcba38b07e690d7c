"""PyTorch and ExecuTorch's Arm backend, used as their documentation says. Importing this takes many seconds."""

import copy
import gc
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import executorch.kernels.quantized  # noqa: F401  (declares the out variants of quantize and dequantize)
import numpy as np
import torch
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec
from executorch.backends.arm.quantizer.arm_quantizer import get_symmetric_quantization_config
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.util._factory import create_partitioner, create_quantizer
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

from suite import networks, vela
from suite.measure import Cost, clocked
from suite.trained import Sample


def warm_up() -> None:
    """Pays for PyTorch's lazy imports once, so that the forks of this process are timed without them."""
    # A thread pool does not survive a fork, so none may start here.
    torch.set_num_threads(1)
    sample = (torch.rand(1, 1, 2, 2),)
    spec = TosaCompileSpec("TOSA-1.0+INT")
    module = torch.export.export(torch.nn.Conv2d(1, 1, 1), sample).module(check_guards=False)
    with tempfile.TemporaryDirectory() as folder:
        torch.export.save(torch.export.export(_quantize(module, spec, [sample]), sample), f"{folder}/model.pt2")
        _lower(torch.export.load(f"{folder}/model.pt2"), spec)
    gc.freeze()  # or each fork's collector would copy the whole heap


def _ethos_spec(chip: vela.Chip) -> Any:
    return EthosUCompileSpec(chip.target, system_config=chip.system_config, memory_mode=chip.memory_mode)


def _quantize(module: torch.nn.Module, spec: Any, samples: list[Sample]) -> torch.nn.Module:
    quantizer = create_quantizer(spec).set_global(get_symmetric_quantization_config(is_per_channel=True))
    with torch.no_grad():
        return quantizer._quantize_with_submodules(module, samples)


def _lower(exported: torch.export.ExportedProgram, spec: Any) -> Any:
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(exported, partitioner=[create_partitioner(spec)], compile_config=config)
    return edge.to_executorch()


def _load_module(path: Path) -> torch.nn.Module:
    return torch.export.load(path).module(check_guards=False)


def _save_samples(path: Path, samples: list[Sample]) -> None:
    np.savez(path, *(torch.stack(column).numpy() for column in zip(*samples, strict=True)))


def _load_samples(path: Path) -> list[Sample]:
    with np.load(path) as archive:
        return list(zip(*(torch.from_numpy(array) for array in archive.values()), strict=True))


def _save_outputs(path: Path, module: torch.nn.Module, samples: list[Sample]) -> None:
    with torch.no_grad():
        np.save(path, torch.stack([module(*sample) for sample in samples]).numpy())


def export(folder: Path, network: str) -> None:
    module, calibration, held_out = networks.build(network)
    torch.export.save(torch.export.export(module, calibration[0]), folder / "model.pt2")
    np.savez(folder / "inputs.npz", *(tensor.numpy() for tensor in held_out[0]))
    _save_samples(folder / "calibration.npz", calibration)
    _save_samples(folder / "held_out.npz", held_out)
    _save_outputs(folder / "expected.npy", module, held_out)


def export_onnx(folder: Path, source: Path) -> None:
    import onnxruntime

    torch.onnx.export(torch.export.load(source / "model.pt2"), f=folder / "model.onnx", verbose=False)
    runtime = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [port.name for port in runtime.get_inputs()]
    samples = ([tensor.numpy() for tensor in sample] for sample in _load_samples(source / "held_out.npz"))
    np.save(folder / "expected.npy", [runtime.run(None, dict(zip(names, each, strict=True)))[0] for each in samples])


def export_quantized(folder: Path, source: Path, chip: vela.Chip) -> None:
    samples = _load_samples(source / "calibration.npz")
    quantized = _quantize(_load_module(source / "model.pt2"), _ethos_spec(chip), samples)
    _save_outputs(folder / "outputs.npy", quantized, _load_samples(source / "held_out.npz"))
    torch.export.save(torch.export.export(quantized, copy.deepcopy(samples[0])), folder / "quantized.pt2")


def compile_for_ethos(folder: Path, model: Path, chip: vela.Chip) -> None:
    """Leaves the files that `rewrite compile --artifacts` would."""
    graph_by_payload: dict[bytes, bytes] = {}
    run_vela = EthosUBackend._compile_tosa_flatbuffer

    def recording(graph: bytes, *arguments: Any, **named: Any) -> Any:
        compiled = run_vela(graph, *arguments, **named)
        graph_by_payload[bytes(getattr(compiled, "processed_bytes", compiled))] = bytes(graph)
        return compiled

    EthosUBackend._compile_tosa_flatbuffer = staticmethod(recording)
    program = _lower(torch.export.load(model), _ethos_spec(chip))
    (folder / "program.pte").write_bytes(program.buffer)
    emitted = program.executorch_program
    for index, delegate in enumerate(emitted.execution_plan[0].delegates):
        graph = folder / f"delegate_{index}.tosa"
        graph.write_bytes(graph_by_payload[bytes(emitted.backend_delegate_data[delegate.processed.index].data)])
        subprocess.run(vela.command(chip, graph, folder), check=True)


def time_lowering(model: Path, target: str) -> Cost:
    exported = torch.export.load(model)
    return clocked(lambda: _lower(exported, TosaCompileSpec(target)).buffer)


def time_quantizer(model: Path, calibration: Path, threads: int) -> Cost:
    torch.set_num_threads(threads)
    module, samples = _load_module(model), _load_samples(calibration)
    return clocked(lambda: _quantize(module, TosaCompileSpec("TOSA-1.0+INT"), samples))


def time_eager(network: str, threads: int, runs: int) -> list[Cost]:
    """Of the original module, after a call that warms it up."""
    torch.set_num_threads(threads)
    module, _, samples = networks.build(network)
    with torch.inference_mode():
        return [clocked(lambda: module(*samples[0])) for _ in range(runs + 1)][1:]
