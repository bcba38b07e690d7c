"""`-o model.tflite`. TFLite Micro runs the files without delegates, and Vela's own file is the model for the others."""

import json
import math
import re
import struct
import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter as LiteRt
from ai_edge_litert.interpreter import OpResolverType
from tflite_micro.python.tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema

from quantized_graphs import MODELS, SAME, conv, decibels, weight, write_model

QUANTIZE = ["--quantize", "int8", "--calibration", "calibration.npz"]
OPCODES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}
WIDTHS = {schema.TensorType.FLOAT32: 4, schema.TensorType.INT32: 4, schema.TensorType.INT16: 2}
VELA = {
    "ethos-u55-128": ["--system-config=Ethos_U55_High_End_Embedded", "--memory-mode=Shared_Sram"],
    "ethos-u65-256": ["--system-config=Ethos_U65_High_End", "--memory-mode=Dedicated_Sram_384KB"],
}


class File:
    """A .tflite, as TFLite Micro's own schema reads it."""

    def __init__(self, path):
        self.model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        self.main = self.model.subgraphs[0]
        (plan,) = (each for each in self.model.metadata if each.name == b"OfflineMemoryAllocation")
        version, subgraphs, count, *offsets = self.model.buffers[plan.buffer].data.view(np.int32).tolist()
        tensors = [tensor for subgraph in self.model.subgraphs for tensor in subgraph.tensors]
        assert (version, subgraphs, count, len(offsets)) == (0, len(self.model.subgraphs), len(tensors), len(tensors))
        self.places = {
            id(tensor): slice(offset, offset + math.prod(tensor.shape) * WIDTHS.get(tensor.type, 1))
            for tensor, offset in zip(tensors, offsets, strict=True)
            if offset >= 0
        }
        self.arena_bytes = max(place.stop for place in self.places.values())

    def name_of(self, operator):
        kind = self.model.operatorCodes[operator.opcodeIndex]
        return (kind.customCode or b"").decode() or OPCODES[max(kind.builtinCode, kind.deprecatedBuiltinCode)]

    def operators(self):
        return [self.name_of(each) for subgraph in self.model.subgraphs for each in subgraph.operators]

    def check_plan(self, index=0, arena=None):
        """Marks each byte of the arena with what was last written to it. No tensor may have changed when it is read."""
        arena = np.zeros(self.arena_bytes, np.int64) if arena is None else arena
        subgraph = self.model.subgraphs[index]
        marks = {}

        def placed(indices):
            found = ((i, self.places.get(id(subgraph.tensors[i]))) for i in indices if i >= 0)
            return [(i, place) for i, place in found if place]

        def write(indices):
            for i, place in placed(indices):
                marks[i] = arena[place] = arena.max() + 1

        def read(indices):
            for i, place in placed(indices):
                assert (arena[place] == marks[i]).all(), f"tensor {i} of subgraph {index} was overwritten"

        write(subgraph.inputs)
        for operator in subgraph.operators:
            name, inputs, outputs = self.name_of(operator), list(operator.inputs), list(operator.outputs)
            read(inputs[4:] if name == "ethos-u" else inputs)
            if name == "ethos-u":
                ((_, scratch),) = placed(inputs[2:3])
                assert scratch.start % 16 == 0
                ports = placed(inputs[4:] + outputs)
                assert len(ports) == len(inputs[4:] + outputs)
                assert all(scratch.start <= place.start and place.stop <= scratch.stop for _, place in ports)
                write(inputs[2:4] + outputs)
            elif name == "RESHAPE" and [place for _, place in placed(inputs)] == [placed(outputs)[0][1]]:
                marks[outputs[0]] = marks[inputs[0]]
            else:
                write(outputs)
                if name in ("IF", "WHILE"):
                    for callee in vars(operator.builtinOptions).values():
                        self.check_plan(callee, arena)
                read(inputs + outputs)
        read(subgraph.outputs)

    def structure(self):
        """All that TFLite Micro's kernel and a board's firmware see of a model that is one delegate."""
        (operator,) = self.main.operators
        kind = self.model.operatorCodes[operator.opcodeIndex]
        tensors = [self.main.tensors[i] for i in [*operator.inputs, *operator.outputs]]
        commands = self.model.buffers[tensors[0].buffer].data.tobytes()
        return {
            "kind": (kind.deprecatedBuiltinCode, kind.builtinCode, kind.customCode, kind.version),
            "options": operator.customOptions.tolist(),
            "chip": (commands[:4], struct.unpack_from("<III", commands, 4)),
            "types": [tensor.type for tensor in tensors],
            "in the arena": [id(tensor) in self.places for tensor in tensors],
            "scratch": [self.places[id(tensor)].start for tensor in tensors[2:4]],
            "has fast scratch": operator.inputs[2] != operator.inputs[3],
            "edges": ([*self.main.inputs], [*self.main.outputs]) == ([*operator.inputs[4:]], [*operator.outputs]),
            "ports": [
                (each.shape.tolist(), each.quantization.scale.tolist(), each.quantization.zeroPoint.tolist())
                for each in tensors[4:]
            ],
        }


@pytest.fixture
def compiled(rewrite, tmp_path):
    """Compiles, and checks the file's memory plan, and the report against the file."""

    def compile_to(output, *options, model="model.rir"):
        rewrite("compile", model, *options, "--report", "report.json", "-o", output)
        report, file = json.loads((tmp_path / "report.json").read_text()), File(tmp_path / output)
        file.check_plan()
        assert report["kernels"] == sorted(set(file.operators()))
        assert report["memory"]["flash_bytes"] == (tmp_path / output).stat().st_size
        if not report["state"]:
            assert 0 <= report["memory"]["ram_bytes"] - report["memory"]["fast_scratch_bytes"] - file.arena_bytes < 16
        return report, file

    return compile_to


def in_micro(path, samples):
    """The first output of consecutive calls."""
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=1 << 20)
    results = []
    for sample in samples:
        interpreter.set_input(sample, 0)
        interpreter.invoke()
        results.append(interpreter.get_output(0).copy())
    return np.stack(results)


def in_litert(path, sample):
    interpreter = LiteRt(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


@pytest.mark.parametrize("name", MODELS)
def test_a_float_model_runs_in_tflite_micro(name, compiled, evaluate, tmp_path):
    samples = write_model(name, tmp_path)
    compiled("model.tflite", "--target", "host")
    (wanted,) = evaluate("model.rir", {"x": samples})
    np.testing.assert_allclose(in_micro(tmp_path / "model.tflite", samples), wanted, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(in_litert(tmp_path / "model.tflite", samples[0]), wanted[0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_a_quantized_model_runs_in_integers(name, compiled, evaluate, tmp_path):
    samples = write_model(name, tmp_path)
    report, file = compiled("model.tflite", "--target", "host", *QUANTIZE)
    assert sum(tensor.type == schema.TensorType.FLOAT32 for tensor in file.main.tensors) == 2
    found = in_micro(tmp_path / "model.tflite", samples)
    np.testing.assert_allclose(evaluate("model.tflite", {"x": samples})[0], found, rtol=1e-6)
    assert decibels(found, evaluate("model.rir", {"x": samples})[0]) > max(report["snr_db"] - 1.5, 20)
    assert decibels(in_litert(tmp_path / "model.tflite", samples[0]), found[0]) > 25


def as_int8_model(name, compiled, folder):
    """Writes int8.tflite, and returns inputs for it."""
    samples = write_model(name, folder)
    report, _ = compiled("int8.tflite", "--target", "host", *QUANTIZE, "--io", "int8", "--io-layout", "nhwc")
    return np.random.default_rng(1).integers(-128, 128, (len(samples), *report["inputs"][0]["shape"]), np.int8)


@pytest.mark.parametrize("name", ["residual block", "classifier", "squeeze and excite"])
def test_a_tflite_model_keeps_its_results_on_the_host(name, compiled, rewrite, evaluate, tmp_path):
    samples = as_int8_model(name, compiled, tmp_path)
    wanted = in_micro(tmp_path / "int8.tflite", samples)
    _, again = compiled("again.tflite", "--target", "host", model="int8.tflite")
    assert all(tensor.type != schema.TensorType.FLOAT32 for tensor in again.main.tensors)
    np.testing.assert_array_equal(in_micro(tmp_path / "again.tflite", samples), wanted)
    rewrite("compile", "int8.tflite", "--target", "cortex-m55", "-o", "model.pte")
    np.testing.assert_allclose(evaluate("model.pte", {"x": samples})[0].astype(int), wanted, atol=1)


@pytest.mark.parametrize("chip", VELA)
def test_one_delegate_has_the_structure_of_velas_file(chip, compiled, rewrite, evaluate, tmp_path):
    samples = as_int8_model("residual block", compiled, tmp_path)
    report, ours = compiled("ours.tflite", "--target", chip, model="int8.tflite")
    # Vela writes no memory plan if the model has one.
    (tmp_path / "bare.tflite").write_bytes((tmp_path / "int8.tflite").read_bytes().replace(b"Offline", b"Another"))
    vela = [
        "vela",
        f"--accelerator-config={chip}",
        "--config=Arm/vela.ini",
        *VELA[chip],
        "--output-dir=.",
        "bare.tflite",
    ]
    subprocess.run(vela, cwd=tmp_path, check=True, capture_output=True)
    assert ours.structure() == File(tmp_path / "bare_vela.tflite").structure()
    assert any("ethosu_init" in note for note in report["notes"]) == ours.structure()["has fast scratch"]
    assert LiteRt(str(tmp_path / "ours.tflite")).get_input_details()[0]["name"] == "x"
    wanted = in_micro(tmp_path / "int8.tflite", samples)
    for file in ("ours.tflite", "bare_vela.tflite"):
        np.testing.assert_array_equal(evaluate(file, {"x": samples})[0], wanted)
        assert re.search(rf"delegate\(0, inputs: \[x\]\)(.|\n)*delegate 0: .*{chip}", rewrite("show", file).stdout)
    assert "compiled program" in rewrite("compile", "ours.tflite", "--target", chip, "-o", "x.pte", status=1).stderr


STATEFUL = f"""graph (x: f32[1,4,6,5], past: f32[1,4,6,5] = {{0.5}})
    y = tanh({conv("add(x, past)", "4,4,3,3", SAME)})
    -> mul(y, past), past = y"""
BRANCHING = f"""graph (x: f32[1,4,6,5])
    a = {conv("x", "4,4,3,3", SAME)}
    -> add(a, flow.cond(greater(mean(x, [0,1,2,3]), f32[]{{0}}),
                        {{ (a: f32[1,4,6,5]) -> {conv("a", "4,4,3,3", SAME)} }},
                        {{ (a: f32[1,4,6,5]) -> tanh(a) }}, [a])[0])"""
LOOPING = f"""graph (x: f32[1,4,6,5])
    -> flow.while({{ (i: i32[], y: f32[1,4,6,5], x: f32[1,4,6,5]) -> greater(i32[]{{3}}, i) }},
                  {{ (i: i32[], y: f32[1,4,6,5], x: f32[1,4,6,5])
                     -> add(i, i32[]{{1}}), add(x, tanh({conv("y", "4,4,3,3", SAME)})) }},
                  [view(cast(greater(mean(x, [0,1,2,3]), f32[]{{9}}), i32), []), x], [x])[1]"""
SCANNING = f"""graph (x: f32[1,4,6,5])
    -> flow.scan({{ (h: f32[4], row: f32[4]) v = tanh(add(row, linear(h, {weight("4,4", 1)}))) -> v, v }},
                 [f32[4]{{0}}], [repeat(view(x, [30,4]), [10,1])])[1]"""
# Its depthwise layers stay on the host, between delegates, and both `x` and `a` are needed after them.
INTERRUPTED = f"""graph (x: f32[1,4,6,5])
    a = {conv("x", "4,4,3,3", SAME)}
    b = {conv(conv("a", "4,1,3,3", SAME + ", 4"), "4,4,3,3", SAME)}
    -> add(add({conv(conv("b", "4,1,3,3", SAME + ", 4"), "4,4,3,3", SAME)}, a), x)"""
PROGRAMS = {"state": STATEFUL, "cond": BRANCHING, "while": LOOPING, "scan": SCANNING}


def write_program(text, folder):
    samples = write_model("residual block", folder)
    (folder / "model.rir").write_text(text)
    return samples


@pytest.mark.parametrize(
    ("name", "operator"), [("state", "CALL_ONCE"), ("cond", "IF"), ("while", "WHILE"), ("scan", "WHILE")]
)
def test_state_and_control_flow_run_in_tflite_micro(name, operator, compiled, evaluate, tmp_path):
    samples = write_program(PROGRAMS[name], tmp_path)
    (wanted,) = evaluate("model.rir", {"x": samples})
    for options, least in (([], 90), (QUANTIZE, 22)):
        _, file = compiled("model.tflite", "--target", "host", *options)
        assert operator in file.operators()
        found = in_micro(tmp_path / "model.tflite", samples)
        assert decibels(found, wanted) > least
        assert decibels(evaluate("model.tflite", {"x": samples})[0], found) > 60


@pytest.mark.parametrize("text", [STATEFUL, BRANCHING, LOOPING, INTERRUPTED], ids=["state", "cond", "while", "host"])
def test_delegates_give_what_those_of_a_pte_do(text, compiled, rewrite, evaluate, tmp_path):
    samples = write_program(text, tmp_path)
    (tmp_path / "chip.target").write_text(
        'version 2\ntarget "chip" extends "ethos-u55":\n  limit tosa.depthwise_conv2d: false "it has none"\n'
        '  limit tosa.conv2d: weight.shape[3] > 1 "it needs channels"\n'
    )
    report, file = compiled("model.tflite", "--target", "chip.target", *QUANTIZE)
    assert file.operators().count("ethos-u") == len(report["delegates"]) >= (3 if text == INTERRUPTED else 1)
    assert ("DEPTHWISE_CONV_2D" in file.operators()) == (text == INTERRUPTED)
    rewrite("compile", "model.rir", "--target", "chip.target", "--host", "cortex-m55", *QUANTIZE, "-o", "model.pte")
    (found,), (wanted,) = (evaluate(program, {"x": samples}) for program in ("model.tflite", "model.pte"))
    assert decibels(found, wanted) > 50


@pytest.mark.parametrize("chip", VELA)
def test_a_budget_is_true_of_the_file(chip, compiled, rewrite, project):
    model = project / "examples/keyword_spotting/model.pt2"
    options = ["--target", chip, "--quantize", "int8"]
    refusal = rewrite("compile", model, *options, "--sram", "1K", "-o", "model.tflite", status=1).stderr
    least = int(re.search(r"works is --sram (\d+)K", refusal)[1])
    report, _ = compiled("model.tflite", *options, "--sram", f"{least}K", model=model)
    assert (least - 1) * 1024 < report["memory"]["ram_bytes"] <= least * 1024
    assert "--flash allows" in rewrite("compile", model, *options, "--flash", "1K", "-o", "x.tflite", status=1).stderr


@pytest.mark.parametrize(
    ("graph", "options", "status", "message"),
    [
        ("(x: f32[4]) -> aten.asin(x)", [], 1, "aten.asin .*can't run on the host"),
        ("(x: f32[0,4]) -> softmax(x, 1)", [], 1, "no empty tensors"),
        ("(x: i64[4]) -> add(x, x)", [], 1, "integers of up to 32 bits"),
        ("(x: i32[4]) -> bit_and(x, i32[]{5})", [], 1, "bit_and.* can't run on the host"),
        ("(x: f32[4]) -> abs(x), x = neg(x)", [], 1, "overwrites its input `x`"),
        ("(x: f32[4]) -> abs(x)", ["--host", "cortex-m55"], 2, "a .tflite file has its own"),
        ("(x: f32[4]) -> abs(x)", ["b=model.rir"], 2, "several methods"),
    ],
)
def test_what_tflite_micro_cannot_run_is_refused(graph, options, status, message, rewrite, tmp_path):
    (tmp_path / "model.rir").write_text(f"graph {graph}")
    said = rewrite("compile", "a=model.rir", *options, "--target", "host", "-o", "model.tflite", status=status).stderr
    assert re.search(message, said)
    assert not (tmp_path / "model.tflite").exists()


def test_a_plan_that_misplaces_an_input_is_refused(compiled, rewrite, tmp_path):
    as_int8_model("row", compiled, tmp_path)
    _, file = compiled("model.tflite", "--target", "ethos-u55", model="int8.tflite")
    plan = file.model.buffers[file.model.metadata[0].buffer].data.view(np.int32)
    moved = plan.copy()
    moved[3 + file.main.inputs[0]] = file.arena_bytes
    contents = (tmp_path / "model.tflite").read_bytes()
    (tmp_path / "moved.tflite").write_bytes(contents.replace(plan.tobytes(), moved.tobytes()))
    assert "outside the scratch" in rewrite("show", "moved.tflite", status=1).stderr
    (tmp_path / "bare.tflite").write_bytes(contents.replace(b"OfflineMemory", b"AnotherMemory"))
    assert "has no `OfflineMemoryAllocation`" in rewrite("show", "bare.tflite", status=1).stderr
