"""The summary after a compile, the JSON report and its schema, and the page in a real browser."""

import html
import importlib.metadata
import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest

PROJECT = Path(__file__).resolve().parents[2]
EXAMPLE = PROJECT / "examples/keyword_spotting"
U55 = ["--target", "ethos-u55-128", "--quantize", "int8", "--calibration", EXAMPLE / "calibration.npz"]
SCHEMA = PROJECT / "docs/reference/report.schema.json"
HOSTILE_NAMES = [
    b"</title></svg></td><script>document.title='ran'</script>",
    b"\"'><img src=x onerror=\"document.title='ran'\">",
    b"a&amp;b <!-- ]]> {} {0} \\ \\u0041",
    "größe.层层层层层层层层层层层.🙂".encode(),
    b"cut\xe2\x82.overlong\xc0\xaf.surrogate\xed\xa0\x80.\xff",
]


def closed(schema):
    """The schema with no room for a field that it doesn't describe."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


def validated(path):
    report = json.loads(path.read_bytes().decode())
    jsonschema.validate(report, closed(json.loads(SCHEMA.read_text())))
    return report


@pytest.fixture
def report_of(rewrite, tmp_path):
    """The summary and the JSON report of a model, given as a path or as the text of a graph."""

    def compile_it(model, *options):
        if not isinstance(model, Path):
            (tmp_path / "model.rir").write_bytes(model if isinstance(model, bytes) else model.encode())
            model = "model.rir"
        summary = rewrite("compile", model, *options, "-o", "model.pte", "--report", "report.json").stdout
        return summary, validated(tmp_path / "report.json")

    return compile_it


def chain(modules, sizes):
    """A linear layer in each module, from 4 features through `sizes`."""
    lines = [b"version 1", b"graph (v0: f32[1,4])"]
    for i, (module, before, after) in enumerate(zip(modules, [4, *sizes], sizes, strict=False)):
        quoted = module.replace(b"\\", b"\\\\").replace(b'"', b'\\"')
        weights = ", ".join(str(1 / (k + 2)) for k in range(before * after))
        lines.append(b'@("aten.linear", "linear", "%s", "model.py:%d")' % (quoted, i + 1))
        lines.append(f"v{i + 1} = aten.linear(v{i}, f32[{after},{before}]{{{weights}}})".encode())
    return b"\n".join([*lines, b"-> v%d\n" % len(modules)])


def test_figures_agree_with_the_program(rewrite, report_of, tmp_path, load_pte):
    summary, report = report_of(EXAMPLE / "model.pt2", *U55)
    program = tmp_path / "model.pte"
    assert report["memory"]["flash_bytes"] == program.stat().st_size
    assert report["memory"]["scratch_bytes"] == report["delegates"][0]["scratch_bytes"] > 0
    assert {name.partition(".")[0] for name in report["kernels"]} == set(load_pte(program).host_kernels())
    assert report["tools"][1] == {"name": "Vela", "version": importlib.metadata.version("ethos-u-vela")}
    assert f"{report['snr_db']:.1f} dB" in summary
    assert f"zero point {report['inputs'][0]['quantization']['zero_point']}\n" in summary
    assert len(summary.splitlines()) <= 24

    modules = report["modules"]
    assert sum(module["cycles"] or 0 for module in modules) == report["estimate"]["cycles"]
    assert sum(module["macs"] for module in modules) == report["work"]["npu"]["macs"]
    layers = [module for module in modules if module["macs"]]
    assert len(layers) >= 6
    assert not any(module["on_host"] for module in layers)
    assert all(module["cycles"] >= module["macs"] / 128 and module["weight_bytes"] for module in layers)
    assert any(module["snr_db"] and module["alone_snr_db"] for module in modules)

    rewrite("compile", EXAMPLE / "model.pt2", *U55, "-o", "plain.pte")
    assert (tmp_path / "plain.pte").read_bytes() == program.read_bytes()


@pytest.mark.parametrize(("target", "side"), [("host", "host"), ("TOSA-1.0+FP", "npu")])
@pytest.mark.parametrize(
    ("graph", "macs"),
    [
        ("(x: f32[1,2,5,5], w: f32[4,2,3,3]) -> aten.conv2d(x, w)", 4 * 3 * 3 * 18),
        ("(x: f32[1,2,5,5], w: f32[2,1,3,3]) -> aten.conv2d(x, w, groups: 2)", 2 * 3 * 3 * 9),
        ("(x: f32[1,2,5,5], w: f32[2,4,3,3]) -> aten.conv_transpose2d.input(x, w)", 2 * 5 * 5 * 36),
        ("(a: f32[2,3,4], b: f32[2,4,5]) -> aten.bmm(a, b)", 2 * 3 * 4 * 5),
        ("(x: f32[3,4], w: f32[5,4], b: f32[5]) -> aten.linear(x, w, b)", 3 * 4 * 5),
    ],
)
def test_multiply_accumulates_are_counted_on_either_side(report_of, graph, macs, target, side):
    work = report_of(graph, "--target", target)[1]["work"]
    assert work[side]["macs"] == work["npu"]["macs"] + work["host"]["macs"] == macs


def test_a_layer_that_is_fused_into_a_later_op_still_counts(report_of, tmp_path):
    (tmp_path / "my.target").write_text("""version 2
target "my":
  vocabulary core
  accepts rectified_linear
op rectified_linear(x: tensor, weight: tensor) = clamp(linear(x, weight, none), 0, none)
phase lower
rule fuse: clamp(linear(x, weight, none), 0, none) => rectified_linear(x, weight)
""")
    graph = "(x: f32[3,4], w: f32[5,4], v: f32[2,5]) -> aten.linear(aten.relu(aten.linear(x, w)), v)"
    work = report_of(graph, "--target", "my.target")[1]["share"]
    assert (work["npu"]["macs"], work["host"]["macs"]) == (3 * 4 * 5, 3 * 5 * 2)


def test_steps_follow_the_graph_through_a_delegate(report_of):
    graph = """version 1
graph (x: f32[4], ids: i64[4])
  @("aten.add", "add", "wide", "")
  a = aten.add.Tensor(ids, ids)
  @("aten.tanh", "tanh", "first", "")
  b = aten.tanh(x)
  @("aten.mul", "mul", "second", "")
  c = aten.mul.Tensor(b, x)
-> a, c"""
    steps = report_of(graph, "--target", "TOSA-1.0+FP")[1]["steps"]
    names = [step["origin"]["name"] for step in steps]
    drawn = {name: (step["kind"], {names[i] for i in step["reads"]}) for name, step in zip(names, steps, strict=True)}
    assert drawn["add"] == ("host", {"ids"})
    assert drawn["tanh"] == ("delegate", {"x"})
    assert drawn["mul"] == ("delegate", {"x", "tanh"})
    assert [[names[i] for i in step["reads"]] for step in steps if step["kind"] == "output"] == [["add"], ["mul"]]


@pytest.mark.parametrize(
    ("inputs", "earlier", "last", "cause", "remedy"),
    [
        ("x: i64[4]", "aten.add.Tensor(x, x)", "aten.mul.Tensor(a, a)", "the input `x` is i64", "as torch.int32"),
        (
            "x: i32[4]",
            "cast(x, i64)",
            "aten.mul.Tensor(a, a)",
            "the result of earlier in stem (net.py:3) is i64",
            ".to(torch.int32)",
        ),
        ("x: f32[4]", "aten.tanh(x)", "aten.sin(a)", "the input `x` is not quantized", "--quantize int8"),
        (
            "x: i8[4]",
            "aten.tanh(dequantize(x, 0.1, 0))",
            "aten.sin(a)",
            "the result of earlier in stem (net.py:3) is not quantized",
            "--quantize int8",
        ),
        (
            "x: f32[4]",
            "dequantize(quantize(x, 1e20, 0, -128, 127, i8), 1e20, 0)",
            "quantize(aten.abs(a), 0.01, 0, -128, 127, i8)",
            "an operand has its scale, 1e+20, from the input `x`",
            "share its scale",
        ),
        (
            "x: f32[4]",
            "dequantize(quantize(x, 1e20, 0, -128, 127, i8), 1e20, 0)",
            "quantize(aten.sum.dim_IntList(a, [0]), 0.01, 0, -128, 127, i8)",
            "an operand has its scale, 1e+20, from the input `x`",
            "share its scale",
        ),
    ],
)
def test_a_host_op_is_traced_to_the_earlier_step(report_of, inputs, earlier, last, cause, remedy):
    graph = f"""version 1
graph ({inputs})
  @("earlier", "a", "stem", "net.py:3")
  a = {earlier}
  @("last", "b", "head", "net.py:9")
  b = {last}
-> b"""
    summary, report = report_of(graph, "--target", "TOSA-1.0+INT")
    op = report["host_ops"][-1]
    assert op["origin"] == {"op": "last", "name": "b", "module": "head", "line": "net.py:9"}
    assert op["cause"] == cause
    assert remedy in op["remedy"]
    assert "    last in head (net.py:9)\n" in summary
    assert f"      because {cause}\n      {op['remedy']}\n" in summary


def test_the_summary_is_cut_and_the_report_is_whole(report_of):
    count = 30
    inputs = ", ".join(f"x{i}: i64[2]" for i in range(count))
    body = "".join(f'@("op{i}")\ny{i} = aten.add.Tensor(x{i}, x{i})\n' for i in range(count))
    outputs = ", ".join(f"y{i}" for i in range(count))
    summary, report = report_of(f"version 1\ngraph ({inputs})\n{body}-> {outputs}", "--target", "TOSA-1.0+INT")
    assert len(summary.splitlines()) <= 40
    assert "and 27 more inputs" in summary
    assert "and 25 more reasons" in summary
    assert len(report["host_ops"]) == len(report["inputs"]) == count


def test_a_report_of_another_kind_is_refused_before_compiling(rewrite, tmp_path):
    ran = rewrite("compile", EXAMPLE / "model.pt2", "--target", "host", "-o", "a.pte", "--report", "a.txt", status=2)
    assert "the report must end in .json or .html" in ran.stderr
    assert not list(tmp_path.iterdir())


def test_the_schema_describes_a_kept_report_and_explains_every_field():
    assert validated(PROJECT / "tests/fixtures/version_1/report.json")["schema_version"] == 1
    fields = json.loads(SCHEMA.read_text())["properties"]
    assert [name for name, field in fields.items() if not field.get("description")] == []


def as_text(name):
    return re.sub("\ufffd+", "\ufffd", name if isinstance(name, str) else name.decode(errors="replace"))


def test_hostile_names_stay_text_in_json(report_of):
    report = report_of(chain(HOSTILE_NAMES, [2, 3, 2, 3, 2]), "--target", "host")[1]
    assert [as_text(module["name"]) for module in report["modules"]] == [as_text(name) for name in HOSTILE_NAMES]


# Added to the end of the page: it clicks on headings as a user would, and leaves what it saw in the document.
PROBE = """<script>
const names = () => [...document.querySelectorAll("#modules tbody tr")].map(row => row.cells[0].textContent);
const click = title => {
  [...document.querySelectorAll("#modules button")].find(button => button.textContent === title).click();
  return names();
};
document.body.textContent = JSON.stringify({
  title: document.title,
  scripts: document.scripts.length,
  loaders: document.querySelectorAll("[src], [href], [onerror]").length,
  boxes: [...document.querySelectorAll("#graph .npu0 title")].map(title => title.textContent),
  bars: document.querySelectorAll(".plot rect").length,
  unsorted: names(), descending: click("MACs"), ascending: click("MACs"), by_name: click("Module"),
});
</script>"""


def seen_in_browser(page):
    browser = shutil.which("chromium")
    assert browser, "there is no chromium: run scripts/test"
    probed = page.with_name("probed.html")
    probed.write_text(page.read_bytes().decode().replace("</body></html>", PROBE + "</body></html>"))
    # The sandbox doesn't start for root, as in a container. No host name resolves, so nothing leaves the machine.
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom"]
    command = [browser, *options, f"--user-data-dir={page.parent / 'profile'}", probed.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_the_page_keeps_hostile_names_as_text_and_sorts(rewrite, tmp_path):
    # Their MACs are 36, 27, 6, 100 and 50, which sort differently as text.
    (tmp_path / "model.rir").write_bytes(chain(HOSTILE_NAMES, [9, 3, 2, 50, 1]))
    rewrite("compile", "model.rir", "--target", "TOSA-1.0+FP", "-o", "<b>.pte", "--report", "report.html")
    seen = seen_in_browser(tmp_path / "report.html")
    names = [as_text(name) for name in HOSTILE_NAMES]
    order = {key: [names.index(as_text(name)) for name in seen[key]] for key in ("unsorted", "descending", "ascending")}
    assert order == {"unsorted": [0, 1, 2, 3, 4], "descending": [3, 4, 0, 1, 2], "ascending": [2, 1, 0, 4, 3]}
    assert [name[0] for name in seen["by_name"][2:]] == ["a", "c", "g"]
    assert (seen["title"], seen["scripts"], seen["loaders"]) == ("<b>.pte for TOSA-1.0+FP", 2, 0)
    assert [as_text(box) for box in seen["boxes"]] == [
        f"aten.linear in {name} (model.py:{i + 1})" for i, name in enumerate(names)
    ]
    assert seen["bars"] == len(names)
