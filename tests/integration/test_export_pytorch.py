"""What `rewrite opt -o M.pt2` writes loads in PyTorch, and computes what the model did. It needs PyTorch."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from host_graphs import FAMILIES, Graph
from test_host import differences

torch = pytest.importorskip("torch")
pytest.importorskip("torch.ao.quantization.fx._decomposed")  # registers PT2E's ops
nn, functional = torch.nn, torch.nn.functional

pytestmark = pytest.mark.filterwarnings("ignore:The given buffer is not writable")


@pytest.fixture
def rewritten(rewrite, tmp_path):
    """`rewritten(export or path, *options)` is the export that `opt` makes of it."""

    def through_opt(model, *options):
        if isinstance(model, torch.export.ExportedProgram):
            torch.export.save(model, tmp_path / "model.pt2")
            model = "model.pt2"
        rewrite("opt", model, *options, "-o", "out.pt2")
        return torch.export.load(tmp_path / "out.pt2")

    torch.manual_seed(0)
    with torch.no_grad():
        yield through_opt


def ops_of(program):
    calls = (str(node.target) for node in program.graph.nodes if isinstance(node.target, torch._ops.OpOverload))
    return Counter(name.removeprefix("aten.").split(".default")[0] for name in calls)


def check_types(program, inputs):
    """PyTorch believes the recorded types, so they are compared with those of a real run."""

    class Checker(torch.fx.Interpreter):
        def run_node(self, node):
            value = super().run_node(node)
            if isinstance(value, torch.Tensor):
                assert (value.dtype, value.shape) == (node.meta["val"].dtype, node.meta["val"].shape), node
            return value

    stored = program.state_dict | program.constants
    weights = [stored[spec.target] for spec in program.graph_signature.input_specs if spec.target]
    Checker(program.graph_module).run(*weights, *inputs)


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_mobilenet_comes_back_with_its_norms_folded(rewritten, rewrite, evaluate, project, tmp_path):
    path = project / "examples/tutorial/mobilenet_v2.pt2"
    original, program = torch.export.load(path), rewritten(path)
    (x,), _ = program.example_inputs
    expected = original.module()(x)
    torch.testing.assert_close(program.module()(x), expected)
    check_types(program, [x])
    assert ops_of(program) == Counter(
        {"conv2d": 52, "hardtanh": 35, "add.Tensor": ops_of(original)["add.Tensor"], "mean.dim": 1, "linear": 1}
    )
    assert torch.equal(program.state_dict["classifier.1.weight"], original.state_dict["classifier.1.weight"])
    name = program.graph_signature.user_inputs[0]
    torch.testing.assert_close(torch.from_numpy(evaluate("out.pt2", {name: x.numpy()})[0]), expected)

    (tmp_path / "my.rules").write_text("rule unbounded within 1e9: clamp(x, 0, 6) => clamp(x, 0)")
    changed = rewritten(path, "--rules", "my.rules")
    module = original.module()
    for node in module.graph.nodes:
        if "hardtanh" in str(node.target):
            node.target, node.args = torch.ops.aten.relu.default, node.args[:1]
    module.recompile()
    assert (ops_of(changed)["relu"], ops_of(changed)["hardtanh"]) == (35, 0)
    torch.testing.assert_close(changed.module()(x * 50), module(x * 50), rtol=1e-4, atol=1e-4)


def transformer_block(activation="gelu"):
    torch.manual_seed(1)
    block = nn.TransformerEncoderLayer(16, 2, 32, activation=activation, batch_first=True).eval()
    for parameter in block.parameters():
        nn.init.normal_(parameter, std=0.5)
    return block


def test_a_transformer_block_keeps_its_layers_whole(rewritten, tmp_path):
    block, x = transformer_block(), torch.randn(2, 5, 16)
    original = torch.export.export(block, (x,))
    program = rewritten(original)
    torch.testing.assert_close(program.module()(x), block(x))
    check_types(program, [x])
    ops = ops_of(program)
    assert [ops[name] for name in ("linear", "layer_norm", "gelu", "scaled_dot_product_attention")] == [4, 2, 1, 1]
    assert set(program.graph_signature.parameters) == set(original.graph_signature.parameters)
    assert program.graph_signature.user_inputs == original.graph_signature.user_inputs
    assert program.graph_signature.user_outputs == original.graph_signature.user_outputs
    assert "torch.nn.modules.linear.Linear" in str([node.meta.get("nn_module_stack") for node in program.graph.nodes])

    (tmp_path / "my.rules").write_text("rule cheaper_activation within 0.2: gelu(x) => clamp(x, 0)")
    changed = rewritten(original, "--rules", "my.rules")
    assert (ops_of(changed)["relu"], ops_of(changed)["gelu"]) == (1, 0)
    torch.testing.assert_close(changed.module()(x), transformer_block("relu")(x))


def test_the_result_exports_again_and_lowers_to_executorch(rewritten, run_pte, tmp_path):
    to_edge = pytest.importorskip("executorch.exir").to_edge
    block, x = transformer_block(), torch.randn(1, 5, 16)
    program = rewritten(torch.export.export(block, (x,)))
    torch.testing.assert_close(torch.export.export(program.module(), (x,)).module()(x), block(x))
    torch.testing.assert_close(torch.export.unflatten(program)(x), block(x))
    (tmp_path / "block.pte").write_bytes(to_edge(program).to_executorch().buffer)
    np.testing.assert_allclose(run_pte(tmp_path / "block.pte", [x.numpy()])[0], block(x), rtol=1e-4, atol=1e-4)


LAYERS = {
    "silu": nn.SiLU(),
    "mish": nn.Mish(),
    "hardswish": nn.Hardswish(),
    "hardsigmoid": nn.Hardsigmoid(),
    "leaky_relu": nn.LeakyReLU(0.2),
    "elu": nn.ELU(0.5),
    "softmax.int": nn.Softmax(1),
    "log_softmax.int": nn.LogSoftmax(-1),
    "group_norm": nn.GroupNorm(2, 4),
    "rms_norm": nn.RMSNorm(6),
    "conv_transpose2d.input": nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
    "max_pool2d": nn.MaxPool2d(3, 2, ceil_mode=True),
    "avg_pool2d": nn.AvgPool2d(3, 2, 1),
    "adaptive_avg_pool2d": nn.AdaptiveAvgPool2d(1),
    "upsample_nearest2d.vec": nn.Upsample(scale_factor=2),
    "upsample_bilinear2d.vec": nn.Upsample(scale_factor=2, mode="bilinear"),
    "matmul": Function(lambda x: x @ x),
    "scaled_dot_product_attention": Function(
        lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True)
    ),
    "rsub.Scalar": Function(lambda x: 1 - x),
    "to.dtype": Function(lambda x: x.to(torch.bfloat16)),
}


@pytest.mark.parametrize("op", LAYERS)
def test_a_layer_is_still_one_op(rewritten, op):
    x = torch.randn(2, 4, 6, 6)
    program = rewritten(torch.export.export(LAYERS[op].eval(), (x,)))
    assert ops_of(program) == {op: 1}
    torch.testing.assert_close(program.module()(x), LAYERS[op](x))


# A float and an integer. The other dtypes of test_export.py are judged by our own reader.
SWEEP = [(family, dtype) for family, dtypes in FAMILIES for dtype in dtypes if dtype in ("f32", "i8")]


@pytest.mark.parametrize(("family", "dtype"), SWEEP)
def test_core_ops_give_in_pytorch_what_the_evaluator_gives(rewritten, evaluate, tmp_path, family, dtype):
    graph = Graph(dtype)
    family(graph)
    (tmp_path / "model.rir").write_text(graph.text())
    program = rewritten("model.rir")
    inputs = [torch.from_numpy(array) for array in graph.inputs.values()]
    expected = evaluate("model.rir", graph.inputs)
    assert not differences(graph, [result.numpy() for result in program.module()(*inputs)], expected)
    check_types(program, inputs)


class Pair(NamedTuple):
    low: torch.Tensor
    high: torch.Tensor


torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test_pt2.Pair")


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor([2.0, 3.0]), requires_grad=False)
        self.register_buffer("offset", torch.tensor([1, 2]), persistent=False)
        self.table = torch.tensor([0.5, 0.25], dtype=torch.float64)

    def forward(self, pair, factor, *, input):
        scaled = pair[0] * factor * self.gain
        return {"pair": Pair(scaled, pair[1] + self.offset), "rest": (None, 3, input["a"], input["a"] * self.table)}


def test_calls_keep_their_nesting_and_weights_their_kinds(rewritten):
    arguments, keywords = ([torch.randn(2), torch.tensor([5, 6])], 0.5), {"input": {"a": torch.randn(2)}}
    original = torch.export.export(Nested(), arguments, keywords)
    program = rewritten(original)
    found = program.module()(*arguments, **keywords)
    torch.testing.assert_close(found, Nested()(*arguments, **keywords))
    assert found["pair"].low is found["pair"][0]
    assert program.graph_signature.input_specs == original.graph_signature.input_specs
    assert not program.state_dict["gain"].requires_grad
    torch.testing.assert_close(program.example_inputs, (arguments, keywords))


class Stateful(nn.Module):
    """It returns views of what it overwrites, and gives two buffers one value."""

    def __init__(self):
        super().__init__()
        for name, value in [("newest", 1.0), ("older", 2.0), ("twin", 3.0)]:
            self.register_buffer(name, torch.full((2,), value))

    def forward(self, x):
        before = self.older.clone().view(1, 2)
        self.older.copy_(self.newest)
        self.newest.add_(x)
        self.twin.copy_(self.newest)
        x.mul_(2)
        return before, self.newest.clone()


def test_buffers_and_inputs_are_still_updated(rewritten):
    program = rewritten(torch.export.export(Stateful(), (torch.ones(2),)))
    again = torch.export.export(program.module(), (torch.ones(2),))
    histories = []
    for module in (Stateful(), program.module(), again.module()):
        module.load_state_dict(Stateful().state_dict())
        x = torch.ones(2)
        histories.append([[module(x) for _ in range(3)], x, {k: v.clone() for k, v in module.state_dict().items()}])
    torch.testing.assert_close(histories[1:], histories[:1] * 2)


@torch.library.custom_op("test_pt2::gate", mutates_args=())
def gate(x: torch.Tensor, *, gain: float) -> torch.Tensor:
    return (x.view(-1).relu() * gain).view(x.shape)


gate.register_fake(lambda x, *, gain: x.new_empty(x.shape))


def test_custom_ops_stay_calls_and_rules_can_add_them(rewritten, rewrite, tmp_path):
    (tmp_path / "my.rules").write_text("""
        op test_pt2.gate(x: tensor, gain: float = 1.0) = clamp(x, min: 0) * gain
        rule fuse_gate: mul(clamp(x, 0), const gain) => test_pt2.gate(x, item(gain))""")
    model, x = Function(lambda x: (gate(x.t().contiguous(), gain=1.0), x.relu() * 3)), torch.randn(2, 3)
    program = rewritten(torch.export.export(model, (x,)), "--rules", "my.rules")
    assert ops_of(program) == {"test_pt2.gate": 2, "transpose.int": 1, "contiguous": 1}
    torch.testing.assert_close(program.module()(x), model(x))
    assert rewrite("show", "out.pt2", "--rules", "my.rules").stdout.count("test_pt2.gate(") == 2


def test_quantization_survives_as_the_ops_of_pt2e(rewritten, rewrite, evaluate, project):
    folder = project / "examples/keyword_spotting"
    options = [folder / "model.pt2", "--quantize", "int8", "--calibration", folder / "calibration.npz"]
    rewrite("opt", *options, "-o", "quantized.rwb")
    program = rewritten(*options)
    (x,), _ = program.example_inputs
    expected = evaluate("quantized.rwb", {"arr_0": x.numpy()})[0]
    np.testing.assert_allclose(program.module()(x), expected, atol=1e-5)
    ops = ops_of(program)
    assert ops["quantized_decomposed.quantize_per_tensor"] > ops["conv2d"] > 0
    assert ops["quantized_decomposed.dequantize_per_channel"] >= ops["conv2d"]

    again = rewritten(program)
    assert ops_of(again) == ops
    assert torch.equal(again.module()(x), program.module()(x))


def test_any_name_in_a_graph_of_ours_becomes_one_that_python_takes(rewritten, tmp_path):
    (
        tmp_path / "model.rir"
    ).write_text(r"""(a "lambda": f32[1], b "2 é\"": f32[1], torch: f32[1], n "a.b": f32[1] = {1})
        @("op", "name", "odd, (module;", "a\"b.py:3")
        total = abs(add(add(a, b), mul(torch, n)))
        -> total, f32[1]{7}, n = total""")
    module = rewritten("model.rir").module()
    one = torch.ones(1)
    assert [[result.item() for result in module(one, one, one)] for _ in range(2)] == [[3, 7], [5, 7]]
