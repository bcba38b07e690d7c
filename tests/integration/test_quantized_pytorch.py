"""Models that torchao or PyTorch's training flows quantized give PyTorch's results. It needs PyTorch and torchao."""

import dataclasses

import numpy as np
import pytest

torch = pytest.importorskip("torch")
ao = pytest.importorskip("torchao.quantization")
unwrap = pytest.importorskip("torchao.utils").unwrap_tensor_subclass
pt2e = pytest.importorskip("torchao.quantization.pt2e")
flow = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
arm = pytest.importorskip("executorch.backends.arm.quantizer.arm_quantizer")
nn, eager = torch.nn, torch.ao.quantization

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def compiled(rewrite, load_pte, tmp_path):
    """`compiled(model, x, *options)` gives the compiled program's result for `x`, and what the compiler printed."""

    def compile_and_run(model, x, *options, decomposed=False):
        program = torch.export.export(model, (x,))
        torch.export.save(program.run_decompositions() if decomposed else program, tmp_path / "model.pt2")
        ran = rewrite("compile", "model.pt2", *options, "--artifacts", "kept", "-o", "model.pte")
        return load_pte(tmp_path / "model.pte", tmp_path / "kept").run([x.numpy()])[0], ran.stdout + ran.stderr

    torch.manual_seed(0)
    with torch.no_grad():
        yield compile_and_run


def decibels(got, wanted):
    return 10 * np.log10(wanted.square().mean().item() / max(np.mean((got - wanted.numpy()) ** 2), 1e-30))


def pt2e_model(model, x, config, is_trained=False):
    quantizer = arm.TOSAQuantizer(arm.TosaSpecification.create_from_string("TOSA-1.0+INT+int16")).set_global(config)
    prepare = flow.prepare_qat_pt2e if is_trained else flow.prepare_pt2e
    prepared = prepare(torch.export.export(model.eval(), (x,)).module(check_guards=False), quantizer)
    pt2e.move_exported_model_to_eval(prepared)
    for sample in (x, torch.randn_like(x)):
        prepared(sample)
    return prepared


TORCHAO = {
    "int8_weights": ao.Int8WeightOnlyConfig(),
    "int4_weights_in_groups": ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(16), ao.MappingType.ASYMMETRIC),
    "dynamic_int8": ao.Int8DynamicActivationInt8WeightConfig(),
    "dynamic_int4": ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(16)),
}


def by_torchao(name):
    model = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 16))
    if name == "dynamic_pt2e":
        config = arm.get_symmetric_quantization_config(is_dynamic=True)
        return flow.convert_pt2e(pt2e_model(nn.Linear(64, 16, bias=False), torch.randn(2, 3, 64), config))
    ao.quantize_(model, TORCHAO[name])
    return model


@pytest.mark.parametrize("form", ["subclasses", "unwrapped", "decomposed"])
@pytest.mark.parametrize("name", TORCHAO)
def test_torchao_in_floats(compiled, evaluate, name, form):
    model, x = by_torchao(name), torch.randn(2, 3, 64)
    wanted = model(x)
    given = unwrap(model) if form == "unwrapped" else model
    got, _ = compiled(given, x, "--target", "TOSA-1.0+FP+INT", decomposed=form == "decomposed")
    np.testing.assert_allclose(evaluate("model.pt2", {"input": x.numpy()})[0], wanted, atol=1e-5)
    # A symmetric scale puts each row's extreme half way between two codes, and TOSA divides by way of a reciprocal.
    assert decibels(got, wanted) > (40 if name == "dynamic_int8" else 100)


@pytest.mark.parametrize("name", [*TORCHAO, "dynamic_pt2e"])
def test_calibration_takes_the_place_of_dynamic_scales(compiled, tmp_path, name):
    model, x = by_torchao(name), torch.randn(2, 3, 64)
    np.save(tmp_path / "samples.npy", torch.randn(8, 2, 3, 64))
    options = ["--quantize", "int8", "--calibration", "samples.npy", "--require-full-delegation"]
    got, _ = compiled(model, x, "--target", "ethos-u55-128", *options)
    assert decibels(got, model(x)) > 25


def image_model(padding):
    layers = [nn.Conv2d(3, 8, 3, padding=padding), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 1)]
    layers += [nn.BatchNorm2d(8), nn.ReLU6(), nn.Conv2d(8, 4, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for norm in (layers[1], layers[5]):
        norm.weight.data, norm.bias.data = torch.tensor([1.3, -0.7, 0.4, 2] * 2), torch.randn(8) / 4
    return nn.Sequential(*layers, nn.Linear(4, 5))


def trained_eagerly(backend, is_fused):
    model = image_model(1).train()
    if is_fused:
        model = eager.fuse_modules_qat(model, [["0", "1", "2"], ["4", "5"], ["7", "8"]])
    model = nn.Sequential(eager.QuantStub(), model)
    model.qconfig = eager.get_default_qat_qconfig(backend)
    model = eager.prepare_qat(model)
    for _ in range(4):
        model(torch.randn(2, 3, 8, 8))
    return model.eval()


@pytest.mark.parametrize(
    ("backend", "is_fused", "decomposed"), [("qnnpack", False, False), ("qnnpack", True, False), ("x86", True, True)]
)
def test_eager_training_that_was_not_converted(compiled, backend, is_fused, decomposed):
    model, x = trained_eagerly(backend, is_fused).apply(eager.disable_observer), torch.randn(2, 3, 8, 8)
    got, printed = compiled(model, x, "--target", "ethos-u55-128", "--require-full-delegation", decomposed=decomposed)
    assert decibels(got, model(x)) > 40
    assert "warning" not in printed


def test_observers_that_are_still_on_are_frozen_with_a_warning(compiled):
    model, x = trained_eagerly("qnnpack", True), torch.randn(2, 3, 8, 8)
    got, printed = compiled(model, x, "--target", "ethos-u85-256")
    assert "observers of the model's fake quantizers are still on" in printed
    assert decibels(got, model.apply(eager.disable_observer)(x)) > 40


@pytest.mark.parametrize("is_converted", [False, True])
def test_training_with_pt2e(compiled, is_converted):
    x = torch.randn(2, 3, 8, 8)
    config = arm.get_symmetric_quantization_config(is_qat=True, is_per_channel=is_converted)
    if not is_converted:  # PyTorch can export only the fused fake quantizer
        fused = pt2e.FusedMovingAvgObsFakeQuantize.with_args(observer=pt2e.MovingAverageMinMaxObserver)
        config = dataclasses.replace(
            config, weight=dataclasses.replace(config.weight, observer_or_fake_quant_ctr=fused)
        )
    model = pt2e_model(image_model("same"), x, config, is_trained=True).apply(pt2e.disable_observer)
    model = flow.convert_pt2e(model) if is_converted else model
    got, _ = compiled(model, x, "--target", "ethos-u85-256", "--require-full-delegation")
    assert decibels(got, model(x)) > 35


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gate = nn.Conv2d(3, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1, groups=4)
        self.up, self.last = nn.ConvTranspose2d(8, 4, 2, 2), nn.Linear(4, 5)

    def forward(self, x):
        y = self.first(x).relu()
        y = torch.cat([y + self.gate(y), y * self.gate(y).sigmoid()], 1)
        y = nn.functional.avg_pool2d(y, 2) - nn.functional.max_pool2d(y, 2)
        return self.last(self.up(y).mean((2, 3)))


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_16_bits_with_zero_points(compiled, target):
    config = arm.get_symmetric_a16w8_quantization_config(epsilon=2**-20)
    spec = dataclasses.replace(config.input_activation, qscheme=torch.per_tensor_affine, quant_min=-32768)
    x = torch.randn(1, 3, 8, 8)
    model = flow.convert_pt2e(
        pt2e_model(Branches(), x, dataclasses.replace(config, input_activation=spec, output_activation=spec))
    )
    got, _ = compiled(model, x, "--target", target, "--require-full-delegation")
    assert decibels(got, model(x)) > 75
