"""Programs for ExecuTorch's `cortex_m::` kernels. Their judges are the Python references, which need PyTorch."""

import importlib
import json
import math

import numpy as np
import pytest

from harness.pte import DTYPES, read_plans
from quantized_graphs import MODELS, decibels, write_model

QUANTIZE = ["--quantize", "int8", "--calibration", "calibration.npz"]
MOVING_KERNELS = {"aten::cat.out", "aten::repeat.out", "aten::slice_copy.Tensor_out"}
KEYWORDS = "examples/keyword_spotting"


@pytest.fixture
def compiled(rewrite, tmp_path):
    def compile_to(output, *options, model="model.rir"):
        rewrite("compile", model, *options, "--report", "report.json", "-o", output)
        return json.loads((tmp_path / "report.json").read_text())

    return compile_to


@pytest.mark.parametrize("name", MODELS)
def test_a_quantized_model_runs_in_integers(name, compiled, evaluate, tmp_path):
    samples = write_model(name, tmp_path)
    report = compiled("integers.pte", "--target", "cortex-m55", *QUANTIZE)
    assert [kernel for kernel in report["kernels"] if not kernel.startswith("cortex_m::")] == sorted(
        MOVING_KERNELS.intersection(report["kernels"])
    )
    assert report["notes"] == []
    (found,), (wanted,) = (evaluate(model, {"x": samples}) for model in ("integers.pte", "model.rir"))
    assert decibels(found, wanted) > max(report["snr_db"] - 1.5, 20)


def test_the_summary_names_the_option(compiled, project):
    model = project / KEYWORDS / "model.pt2"
    (note,) = compiled("floats.pte", "--target", "host", "--quantize", "int8", model=model)["notes"]
    assert note.startswith("7 quantized ops run in float on the host, first aten.conv2d in stem.0")
    assert "--host cortex-m55" in note
    report = compiled("integers.pte", "--target", "host", "--host", "cortex-m55", "--quantize", "int8", model=model)
    assert (report["target"], report["notes"]) == ("cortex-m55", [])
    assert compiled("plain.pte", "--target", "host", model=model)["notes"] == []


def test_what_has_no_integer_kernel_is_named(compiled, tmp_path):
    write_model("signal", tmp_path)
    (note,) = compiled("wide.pte", "--target", "cortex-m4", "--quantize", "a16w8", *QUANTIZE[2:])["notes"]
    assert "in float on the host" in note
    assert "--host" not in note


def test_what_the_npu_leaves_runs_in_integers(compiled, evaluate, tmp_path):
    samples = write_model("residual block", tmp_path)
    (tmp_path / "chip.target").write_text(
        'version 2\ntarget "chip" extends "ethos-u55":\n  limit tosa.depthwise_conv2d: false "it has none"\n'
        '  limit tosa.conv2d: weight.shape[3] > 1 "it needs channels"\n'
    )
    report = compiled("mixed.pte", "--target", "chip.target", "--host", "cortex-m55", *QUANTIZE)
    assert len(report["delegates"]) == 2
    assert "cortex_m::quantized_depthwise_conv2d.out" in report["kernels"]
    assert all(kernel.startswith("cortex_m::") for kernel in report["kernels"])
    (found,), (wanted,) = (evaluate(model, {"x": samples}) for model in ("mixed.pte", "model.rir"))
    assert decibels(found, wanted) > report["snr_db"] - 1.5


def test_wrong_hosts_are_refused(rewrite, tmp_path):
    write_model("row", tmp_path)
    command = ["compile", "model.rir", "--target", "host", "-o", "out.pte", "--host"]
    assert "is an accelerator" in rewrite(*command, "ethos-u55", status=2).stderr
    assert "did you mean `cortex-m55`" in rewrite(*command, "cortexm55", status=1).stderr


class References:
    """Runs a program's instructions on its arena, with the Python reference of each kernel."""

    def __init__(self, path, core):
        self.torch = pytest.importorskip("torch")
        importlib.import_module("executorch.backends.cortex_m.passes")
        self.sizes = importlib.import_module("executorch.backends.cortex_m.passes.scratch_buffer_sizes")
        config = importlib.import_module("executorch.backends.cortex_m.target_config")
        self.backend = config.CortexMTargetConfig.from_target_string(core).backend
        self.program = (
            importlib.import_module("executorch.exir._serialize._program")
            .deserialize_pte_binary(path.read_bytes())
            .program
        )
        self.plan = read_plans(path)["forward"]
        self.arena = np.full(self.plan["non_const_buffer_sizes"][1], 0x55, np.uint8)

    def value(self, index):
        kind, held = self.plan["values"][index]["val_type"], self.plan["values"][index]["val"]
        if kind in ("IntList", "TensorList"):
            return [self.value(item) for item in held["items"]]
        if kind != "Tensor":
            return next(iter(held.values()), None)
        if "allocation_info" in held:
            memory = self.arena[held["allocation_info"]["memory_offset_low"] :]
        else:
            memory = np.frombuffer(bytearray(self.program.constant_buffer[held["data_buffer_idx"]].storage), np.uint8)
        dtype, order = np.dtype(DTYPES[held["scalar_type"]]), held["dim_order"]
        stored = memory[: math.prod(held["sizes"]) * dtype.itemsize].view(dtype)
        return self.torch.from_numpy(
            stored.reshape([held["sizes"][axis] for axis in order]).transpose(np.argsort(order))
        )

    def check_contract(self, name, arguments, result):
        """What the C++ kernels demand, and the references don't."""
        torch = self.torch
        if name.endswith(("conv2d", "pool2d")):
            assert all(image.permute(0, 2, 3, 1).is_contiguous() for image in (arguments[0], result))
        else:
            assert all(each.is_contiguous() for each in [*arguments, result] if isinstance(each, torch.Tensor))
        if name == "quantized_linear":
            assert (arguments[3] is not None) == (self.backend.name == "MVE") == (arguments[2] is None)
        graph = torch.fx.Graph()
        nodes = [graph.placeholder("x") if isinstance(each, torch.Tensor) else each for each in arguments]
        call = graph.call_function(getattr(self.sizes.exir_ops.edge.cortex_m, name).default, tuple(nodes))
        for node, each in zip([*nodes, call], [*arguments, result], strict=True):
            if isinstance(node, torch.fx.Node):
                node.meta["val"] = each
        if scratch := self.sizes.required_cmsis_nn_buffer_sizes(call, self.backend):
            assert [arguments[-1].numel()] == scratch, name
            arguments[-1].fill_(0x55)

    def run(self, x):
        torch = self.torch
        self.value(self.plan["inputs"][0]).copy_(torch.from_numpy(x))
        for step in self.plan["chains"][0]["instructions"]:
            kernel = self.plan["operators"][step["instr_args"]["op_index"]]
            space, name = kernel["name"].split("::")
            *arguments, result, _ = (self.value(index) for index in step["instr_args"]["args"])
            op = getattr(getattr(torch.ops, space), name)
            assert len(getattr(op, kernel["overload"])._schema.arguments) == len(arguments) + 1
            if space == "cortex_m":
                self.check_contract(name, arguments, result)
            if name.endswith("quantize_per_tensor"):
                arguments[5] = {1: torch.int8, 2: torch.int16}[arguments[5]]
            computed = op(*arguments)
            assert (computed.shape, computed.dtype) == (result.shape, result.dtype)
            result.copy_(computed)
        return self.value(self.plan["outputs"][0]).numpy().copy()


@pytest.fixture
def _integer_dilation(monkeypatch):
    """PyTorch can't dilate a convolution of integers, which doubles hold exactly."""
    functional = pytest.importorskip("torch").nn.functional
    conv2d = functional.conv2d
    monkeypatch.setattr(
        functional, "conv2d", lambda *tensors, **geometry: conv2d(*(t.double() for t in tensors), **geometry).int()
    )


@pytest.mark.long
@pytest.mark.usefixtures("_integer_dilation")
@pytest.mark.parametrize(
    ("core", "options"),
    [("cortex-m55", []), ("cortex-m85", ["--per-tensor"]), ("cortex-m4", ["--per-tensor"]), ("cortex-m3", [])],
)
@pytest.mark.parametrize("name", MODELS)
def test_the_python_references_agree(name, core, options, compiled, evaluate, tmp_path):
    samples = write_model(name, tmp_path)
    report = compiled("integers.pte", "--target", core, *QUANTIZE, *options)
    references = References(tmp_path / "integers.pte", core)
    (ours,) = evaluate("integers.pte", {"x": samples})
    # The reference of the average pool rounds halves in float, and CMSIS-NN away from zero.
    steps = 1.01 if "cortex_m::quantized_avg_pool2d.out" in report["kernels"] else 0
    tolerance = steps * report["outputs"][0]["quantization"]["scale"]
    np.testing.assert_allclose(np.stack([references.run(x) for x in samples]), ours, rtol=0, atol=tolerance)
