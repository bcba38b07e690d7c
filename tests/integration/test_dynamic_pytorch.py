"""Exports with control flow, `item()` and symbolic sizes give PyTorch's results. It needs PyTorch."""

import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")
higher_order = pytest.importorskip("torch._higher_order_ops")
nn, functional, Dim = torch.nn, torch.nn.functional, torch.export.Dim

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _fresh_tracer():
    torch.manual_seed(0)
    torch._dynamo.reset()
    with torch.no_grad():
        yield


class Model(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.a, self.b = function, nn.Linear(4, 4), nn.Linear(4, 4)
        self.register_buffer("position", torch.tensor(1))
        self.register_buffer("cache", torch.randn(2, 40, 4))
        self.register_buffer("total", torch.zeros(3, 4))

    def forward(self, x):
        return self.function(self, x)


def save(path, model, *inputs, decomposed=False, **options):
    program = torch.export.export(copy.deepcopy(model).eval(), inputs, **options)
    torch.export.save(program.run_decompositions() if decomposed else program, path)


def as_list(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def assert_close(got, wanted):
    for one, other in zip(as_list(got), as_list(wanted), strict=True):
        assert np.asarray(one).dtype == other.numpy().dtype
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-4)


def snr_db(got, wanted):
    return 10 * np.log10(np.sum(np.square(wanted)) / np.sum(np.square(np.subtract(got, wanted))))


def samples(count=6):
    """Their sums have either sign, and some are far from zero."""
    return [torch.randn(3, 4) + (-1) ** i * (0.5 + i % 3) for i in range(count)]


def gated(m, x):
    return torch.cond(x.sum() > 0, lambda x: m.a(x).relu(), lambda x: m.b(x).tanh(), (x,))


def halved(m, x):
    def body(turns, x):
        return turns + 1, m.a(x).tanh() * 0.1 + x * 0.5

    return torch.while_loop(lambda turns, x: x.abs().max() > 1, body, (torch.tensor(0), x))


def nested(m, x):
    def outer(x):
        return torch.while_loop(lambda x: x.abs().max() > 1, lambda x: (gated(m, x) * 0.1 + x * 0.5,), (x,))[0]

    return torch.cond(x.mean() < 2, outer, lambda x: m.b(x), (x,))


def in_place(m, x):
    def through_views(x):
        y = m.a(x)
        y[0].fill_(1)
        y.t().reshape(-1).add_(1)  # a copy, as the strides tell
        y.reshape(-1)[5:].mul_(2)
        return y.relu_()

    return torch.cond(x.sum() > 0, through_views, lambda x: x * 2, (x,))


def counted(m, x):
    y, count = torch.cond(x.sum() > 0, lambda x: (x + 1, 2), lambda x: (x * 2, 3), (x,))
    return y * (count + 1)


def written_in_branch(m, x):
    def add(x):
        m.total.add_(x)
        return x + 1

    return torch.cond(x.sum() > 0, add, lambda x: x * 2, (x,)) + m.total


def written_in_loop(m, x):
    def body(x):
        m.total[1].add_(x[0])
        return (x * 0.5,)

    torch.while_loop(lambda x: x.abs().max() > 1, body, (x,))
    return m.total * 2


def position_in(m, room):
    start = m.position.item()
    torch._check(start >= 0)
    torch._check(start <= 40 - room)
    m.position.add_(3)
    return start


def narrowed(m, x):
    m.cache.narrow(1, position_in(m, 3), 3).copy_(m.a(x))
    return x @ m.cache.mT


def sliced(m, x):
    start = position_in(m, 7)
    m.cache[1, start : start + 3] = x
    m.cache.select(1, start + 4).add_(x[0])
    return m.cache[:, start : start + 6 : 2] + m.cache[0].select(0, start + 1), m.cache.sum(1)


def from_the_end(m, x):
    back = -1 - (x > 0).sum().item() % 3
    torch._check(back < 0)
    torch._check(back >= -3)
    return x.select(0, back)


def positions(m, x):
    start = position_in(m, 3)
    places = torch.arange(start, start + 3)
    return m.cache[0, places] + torch.full((4,), start), torch.arange(40) < start + 2


def arithmetic(m, x):
    count, peak = (x > 0).sum().item(), x.max().item()
    whole = (count * 3 - 20) // 4 + (count - 7) % 5 + torch.sym_max(count, 4) - torch.sym_int(count * 0.7)
    return x * (peak / 2 + count / 3) + whole, x.clamp(-1, peak * 0.5), x.to(torch.int32).sum(dtype=torch.int32) + count


def made_masks(m, x):
    odd = torch.arange(4) % 2 == 1
    upper = torch.ones_like(x, dtype=torch.bool).triu(1)
    chosen = torch.zeros(3, dtype=torch.bool)
    chosen[0] = chosen[2] = True
    y = x.clone()
    y[upper] = x[upper] * 2
    rows = x[chosen]
    return x[:, odd].t().reshape(-1), y, m.a(rows).view(rows.shape[0] * 2, 2), x.masked_select(odd), torch.where(odd)[0]


def constant_count(m, x):
    count = m.position.item() + 1
    torch._check(count >= 1)
    torch._check(count <= 3)
    return x[:count].sum(0), x.topk(count).values


FLOW = {
    "cond": gated,
    "while": halved,
    "nested": nested,
    "in_place": in_place,
    "counted": counted,
    "scan": lambda m, x: higher_order.scan(lambda h, row: (m.a(h).tanh() + row, h * 2), torch.ones(4), x, reverse=True),
    "map": lambda m, x: higher_order.map(lambda row, y: m.a(row) + y, x, x.sum(0)),
    "associative_scan": lambda m, x: higher_order.associative_scan(lambda a, b: a * b, x, 1),
}
ITEMS = {
    each.__name__: each for each in (narrowed, sliced, from_the_end, positions, arithmetic, made_masks, constant_count)
}
# PyTorch can't decompose these.
WRITING_FLOW = {"written_in_branch": written_in_branch, "written_in_loop": written_in_loop}
FUNCTIONS = FLOW | ITEMS | WRITING_FLOW


@pytest.mark.parametrize(
    ("name", "decomposed"), [(name, False) for name in FUNCTIONS] + [(name, True) for name in FLOW | ITEMS]
)
def test_consecutive_calls_give_pytorchs_results(rewrite, evaluate, load_pte, tmp_path, name, decomposed):
    model, xs = Model(FUNCTIONS[name]), samples()
    save(tmp_path / "model.pt2", model, xs[0], decomposed=decomposed)
    rewrite("compile", "model.pt2", "--target", "TOSA-1.0+FP", "-o", "model.pte")
    rewrite("opt", "model.pt2", "-o", "out.pt2")
    program, written = load_pte(tmp_path / "model.pte"), torch.export.load(tmp_path / "out.pt2").module()
    evaluated = evaluate("model.pt2", {"x": np.stack(xs)})
    original = torch.export.export(model, (xs[0],)).module() if name in FLOW | WRITING_FLOW else model
    for i, x in enumerate(xs):
        wanted = original(x)
        assert_close(program.run([x.numpy()]), wanted)
        assert_close([each[i] for each in evaluated], wanted)
        assert_close(written(x), wanted)


@pytest.mark.parametrize("name", ["cond", "nested", "narrowed", "sliced", "arithmetic", "made_masks", *WRITING_FLOW])
def test_they_are_calibrated_and_run_in_integers(rewrite, load_pte, tmp_path, name):
    model, xs = Model(FUNCTIONS[name]), samples(10)
    save(tmp_path / "model.pt2", model, xs[0])
    np.savez(tmp_path / "samples.npz", np.stack(xs))
    options = ["--quantize", "int8", "--calibration", "samples.npz", "--artifacts", "kept"]
    rewrite("compile", "model.pt2", "--target", "ethos-u85-256", *options, "-o", "model.pte")
    program, original = load_pte(tmp_path / "model.pte", tmp_path / "kept"), torch.export.load(tmp_path / "model.pt2")
    original = original.module()
    got, wanted = zip(*[(program.run([x.numpy()])[0], as_list(original(x))[0].numpy()) for x in xs], strict=True)
    assert snr_db(got, wanted) > 20


def test_a_cache_is_written_in_part(rewrite, load_pte, tmp_path):
    save(tmp_path / "model.pt2", Model(narrowed), torch.ones(3, 4))
    rewrite("compile", "model.pt2", "--target", "TOSA-1.0+FP", "-o", "model.pte")
    assert load_pte(tmp_path / "model.pte").host_kernels()["aten::index_put_"] == 1


@pytest.mark.parametrize(("name", "until"), [("nested", "canonicalize"), ("scan", "import"), ("map", "import")])
def test_written_control_flow_can_be_traced_again(rewrite, tmp_path, name, until):
    model, xs = Model(FLOW[name]), samples()
    save(tmp_path / "model.pt2", model, xs[0])
    rewrite("opt", "model.pt2", "--until", until, "-o", "out.pt2")
    original, written = torch.export.load(tmp_path / "model.pt2"), torch.export.load(tmp_path / "out.pt2")
    assert "higher_order" in written.graph_module.code
    again = written.run_decompositions().module()
    for x in xs:
        assert_close(again(x), original.module()(x))


def shrunk(m, x):
    """ExecuTorch's quantizer would give a Python number in the test an axis, which `while_loop` refuses."""
    limit = m.total.sum().exp()
    return torch.while_loop(lambda x: x.abs().max() > limit, lambda x: (m.a(x) * 0.25,), (x * 4,))[0]


@pytest.mark.parametrize("function", [gated, shrunk])
def test_regions_that_pt2e_has_quantized_are_delegated(rewrite, load_pte, tmp_path, function):
    arm = pytest.importorskip("executorch.backends.arm.quantizer")
    ethos = pytest.importorskip("executorch.backends.arm.ethosu")
    quantizer = arm.EthosUQuantizer(ethos.EthosUCompileSpec("ethos-u85-256"))
    quantizer.set_global(arm.get_symmetric_quantization_config())
    xs = samples()
    quantized = quantizer._quantize_with_submodules(
        torch.export.export(Model(function).eval(), (xs[0],)).module(check_guards=False), [(x,) for x in xs]
    )
    torch.export.save(torch.export.export(quantized, (xs[0],)), tmp_path / "model.pt2")
    rewrite("compile", "model.pt2", "--target", "ethos-u85-256", "--artifacts", "kept", "-o", "model.pte")
    program = load_pte(tmp_path / "model.pte", tmp_path / "kept")
    assert not any("mm" in kernel or "linear" in kernel for kernel in program.host_kernels())
    assert snr_db([program.run([x.numpy()])[0] for x in xs], [quantized(x).numpy() for x in xs]) > 35


def growing(m, x):
    return m.cache[:, : position_in(m, 1)].sum(1) + x[0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (growing, "follows from `position`, which the model changes"),
        (lambda m, x: x.nonzero(), "depends on the data"),
        (lambda m, x: x.roll(x.argmax().item(), 0), "it needs a fixed number"),
        (lambda m, x: torch.cond(x.sum() > 0, lambda x: x[:2] * 2, lambda x: x * 2, (x,)), "one branch gives f32[2,4]"),
    ],
)
def test_sizes_that_change_are_refused(rewrite, tmp_path, function, message):
    save(tmp_path / "model.pt2", Model(function), torch.ones(3, 4))
    assert message in rewrite("opt", "model.pt2", status=1).stderr


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
        self.head, self.classes = nn.Conv2d(8, 2, 1), nn.Linear(8, 5)

    def forward(self, image):
        features = self.down(image)
        pooled = functional.adaptive_avg_pool2d(features, 1).view(image.shape[0], -1)
        return functional.interpolate(self.head(features), image.shape[2:], mode="bilinear"), self.classes(pooled)


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 16), nn.Parameter(torch.randn(32, 16))
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, tokens, padding):
        length = tokens.shape[1]
        x = self.words(tokens) + self.places[:length] + torch.arange(length)[:, None] / length**0.5
        x = self.layer(x, torch.ones(length, length, dtype=torch.bool).triu(1), padding)
        return torch.cond(length > 6, lambda x: x[:, -1] * 2, lambda x: x.sum(1) / length, (x,))


def images(batch, height, width):
    return (torch.randn(batch, 3, height, width),)


def sentences(length):
    return torch.randint(20, (2, length)), torch.arange(length) >= torch.tensor([[length], [length - 1]])


IMAGE_SIZES = ({0: Dim("batch", max=8), 2: 4 * Dim("rows", min=2, max=16), 3: 4 * Dim("columns", min=2, max=16)},)
LENGTH = Dim("length", min=4, max=32)


@pytest.mark.parametrize("decomposed", [False, True])
def test_an_image_model_compiles_at_any_size(rewrite, run_pte, tmp_path, decomposed):
    model = Segmenter().eval()
    save(tmp_path / "model.pt2", model, *images(2, 16, 12), dynamic_shapes=IMAGE_SIZES, decomposed=decomposed)
    for sizes in (None, (1, 8, 24), (3, 20, 8)):
        options = [f"--size=image.{axis}={size}" for axis, size in zip((0, 2, 3), sizes or (), strict=False)]
        said = rewrite("compile", "model.pt2", "--target", "TOSA-1.0+FP", *options, "-o", "model.pte").stderr
        assert ("as in its example: image.0=2, image.2=16, image.3=12" in said) == (sizes is None)
        (x,) = images(*sizes or (2, 16, 12))
        assert_close(run_pte(tmp_path / "model.pte", [x.numpy()]), model(x))
    rewrite("opt", "model.pt2", *options, "-o", "out.pt2")
    assert_close(torch.export.load(tmp_path / "out.pt2").module()(x), model(x))
    assert "a multiple of 4" in rewrite("opt", "model.pt2", "--size", "image.2=18", status=1).stderr


@pytest.mark.parametrize("decomposed", [False, True])
def test_a_transformer_has_a_method_for_each_length(rewrite, load_pte, tmp_path, decomposed):
    model = Decoder().eval()
    save(tmp_path / "model.pt2", model, *sentences(9), dynamic_shapes=({1: LENGTH},) * 2, decomposed=decomposed)
    rewrite("compile", "model.pt2", "--target", "TOSA-1.0+FP", "--size", "tokens.1=5,32", "-o", "model.pte")
    short = load_pte(tmp_path / "model.pte")
    for method, length in ((short, 5), (short.method("forward_32"), 32)):
        inputs = sentences(length)
        assert_close(method.run([each.numpy() for each in inputs]), model(*inputs))


def test_one_file_calibrates_all_sizes(rewrite, load_pte, tmp_path):
    model = Segmenter().eval()
    save(tmp_path / "model.pt2", model, *images(2, 16, 12), dynamic_shapes=IMAGE_SIZES)
    np.savez(tmp_path / "samples.npz", images(16, 16, 16)[0])
    options = ["--size", "image.0=1", "--size", "image.2=8,24", "--quantize", "int8", "--calibration", "samples.npz"]
    said = rewrite("compile", "model.pt2", "--target", "TOSA-1.0+INT", *options, "-o", "model.pte").stderr
    assert "samples.npz are cut or repeated" in said
    small = load_pte(tmp_path / "model.pte")
    for method, height in ((small, 8), (small.method("forward_24"), 24)):
        (x,) = images(1, height, 12)
        assert snr_db(method.run([x.numpy()])[0], model(x)[0].numpy()) > 25
