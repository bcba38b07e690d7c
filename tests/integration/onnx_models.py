"""Small ONNX models, in ONNX's text form. As a program, it writes them into a folder as seeds for the fuzzer."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser


def model_of(text, opset=18, **weights):
    """Each of `weights` is an array, or the shape of a random one."""
    model = parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "local": 1]>\n{text}')
    random = np.random.default_rng(1)
    for name, given in weights.items():
        array = given if isinstance(given, np.ndarray) else random.normal(0, 0.3, given).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def classifier():
    text = """g (float[batch,3,8,8] image) => (float[batch,5] scores) {
      ["/stem/conv/Conv"] a = Conv <pads = [1,1,1,1]> (image, w1, b1)
      b = Relu(a)
      ["/block/conv/Conv"] c = Conv <pads = [1,1,1,1], group = 8> (b, w2)
      gate = Sigmoid(c)
      d = Mul(c, gate)
      e = Add(d, b)
      f = MaxPool <kernel_shape = [2,2], strides = [2,2]> (e)
      h = AveragePool <kernel_shape = [2,2], strides = [2,2]> (e)
      i = Concat <axis = 1> (f, h)
      j = GlobalAveragePool(i)
      k = Flatten(j)
      l = MatMul(k, w3)
      ["/head/Gemm"] scores = Gemm <transB = 1> (l, w4, b4)
    }"""
    return model_of(text, w1=(8, 3, 3, 3), b1=(8,), w2=(8, 1, 3, 3), w3=(16, 12), w4=(5, 12), b4=(5,))


def encoder():
    """As exporters spell it for opset 11, with its shapes computed from the input's."""
    text = """g (float[batch,length,8] x, float[batch,length] mask) => (float[batch,length,8] y)
      <int64 zero = {0}, int64 one = {1}, int64[2] heads = {2, -1}, float two = {2}, float eps = {1e-5},
       float root = {1.4142135}, float unit = {1}, float half = {0.5}> {
      shape = Shape(x)
      n = Gather(shape, zero)
      t = Gather(shape, one)
      ns = Unsqueeze <axes = [0]> (n)
      ts = Unsqueeze <axes = [0]> (t)
      split = Concat <axis = 0> (ns, ts, heads)
      m = ReduceMean <axes = [-1]> (x)
      centred = Sub(x, m)
      squares = Pow(centred, two)
      variance = ReduceMean <axes = [-1]> (squares)
      raised = Add(variance, eps)
      deviation = Sqrt(raised)
      normal = Div(centred, deviation)
      scaled = Mul(normal, gain)
      h = Add(scaled, shift)
      projected = MatMul(h, w)
      parts = Reshape(projected, split)
      q = Transpose <perm = [0,2,1,3]> (parts)
      k = Transpose <perm = [0,2,3,1]> (parts)
      products = MatMul(q, k)
      scores = Div(products, two)
      bias = Unsqueeze <axes = [1,2]> (mask)
      masked = Add(scores, bias)
      weights = Softmax <axis = 3> (masked)
      mixed = MatMul(weights, q)
      back = Transpose <perm = [0,2,1,3]> (mixed)
      a = Reshape(back, shape)
      steep = Div(a, root)
      curve = Erf(steep)
      lifted = Add(curve, unit)
      doubled = Mul(a, lifted)
      y = Mul(doubled, half)
    }"""
    return model_of(text, 11, gain=(8,), shift=(8,), w=(8, 8))


def branches():
    text = """g (float[2,4] x) => (float[2,4] y) <float zero = {0}> {
      total = ReduceSum <keepdims = 0> (x)
      positive = Greater(total, zero)
      h = Tanh(x)
      y = If(positive) <
        then_branch = a () => (float[2,4] p) { p = MatMul(h, w) },
        else_branch = b () => (float[2,4] q) { q = Sub(x, h) }>
    }"""
    return model_of(text, w=(4, 4))


def known_branch():
    """The branch that is not taken makes no sense for this shape."""
    return model_of("""g (float[2,n] x) => (float[2,n] y) <int64[1] one = {1}> {
      columns = Shape <start = 1> (x)
      is_single = Equal(columns, one)
      y = If(is_single) <
        then_branch = a () => (float[2,1] p) { v = Squeeze(x, one) p = Unsqueeze(v, one) },
        else_branch = b () => (float[2,n] q) { q = Neg(x) }>
    }""")


def open_loop():
    """It ends by its count or by its condition, and both depend on the data."""
    return model_of("""g (float[2,4] x) => (float[2,4] y) <float bound = {40}, float two = {2}, float low = {-1}> {
      size = ReduceL1 <keepdims = 0> (x)
      most = Cast <to = 7> (size)
      total = ReduceSum <keepdims = 0> (x)
      starts = Greater(total, low)
      y = Loop(most, starts, x) <body = b (int64 i, bool c, float[2,4] v) => (bool more, float[2,4] next) {
        step = Cast <to = 1> (i)
        doubled = Mul(v, two)
        moved = Add(doubled, x)
        next = Add(moved, step)
        top = ReduceMax <keepdims = 0> (next)
        more = Less(top, bound)
      }>
    }""")


def counted_loop():
    text = """g (float[2,4] x) => (float[2,4] y, float[3,2,4] all) <int64 three = {3}> {
      y, all = Loop(three, , x) <body = b (int64 i, bool c, float[2,4] v) => (bool d, float[2,4] next, float[2,4] row) {
        d = Identity(c)
        row = MatMul(v, w)
        next = Tanh(row)
      }>
    }"""
    return model_of(text, w=(4, 4))


def growing_loop():
    """It slices by its counter, and what it carries grows."""
    return model_of("""g (float[2,4] x) => (float[2,10] y)
      <int64 three = {3}, int64[1] zero = {0}, int64[1] one = {1}> {
      y = Loop(three, , x) <body = b (int64 i, bool c, float[2,n] v) => (bool d, float[2,m] next) {
        d = Identity(c)
        end = Add(i, one)
        part = Slice(x, zero, end, one)
        next = Concat <axis = 1> (v, part)
      }>
    }""")


def scan():
    return model_of("""g (float[2,4] x) => (float[2] y, float[2,4] all) <float[2] first = {1, -1}> {
      y, all = Scan(first, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], body = b (float[2] v, float[2] column) => (float[2] next, float[2] row) {
        next = Add(v, column)
        row = Mul(v, column)
      }>
    }""")


def functions():
    """One calls another, hands on an attribute, and leaves out an input."""
    return model_of("""g (float[2,4] x) => (float[2,4] y) <float top = {0.5}> {
      ["first"] h = local.Twice <slope = 0.3> (x, top)
      ["second"] y = local.Leak(h)
    }
    <domain: "local", opset_import: ["": 18]>
    Leak <slope: float = 0.7> (v, most) => (w) {
      u = LeakyRelu <alpha: float = @slope> (v)
      w = Clip(u, , most)
    }
    <domain: "local", opset_import: ["": 18, "local": 1]>
    Twice <slope> (v, most) => (w) {
      u = local.Leak <slope: float = @slope> (v, most)
      w = Add(u, v)
    }""")


def typed_fields():
    """The text form keeps a tensor in the field for its type, and not as raw bytes."""
    return model_of("""g (float[2,4] x) => (float[2,4] y)
      <int8[4] a = {-3, 4, -128, 127}, double[4] b = {0.5, 1, 2, 3}, bool[4] c = {1, 0, 0, 1},
       float16[4] d = {15360, 49152, 0, 14336}, int32[4] e = {-70000, 1, 2, 3}> {
      p = Cast <to = 1> (a)
      q = Cast <to = 1> (b)
      r = Cast <to = 1> (d)
      s = Cast <to = 1> (e)
      t = Where(c, x, p)
      y = Sum(t, q, r, s)
    }""")


OF_ONE_MATRIX = [branches, known_branch, open_loop, counted_loop, growing_loop, scan, functions, typed_fields]

if __name__ == "__main__":
    for build in (classifier, encoder, *OF_ONE_MATRIX):
        onnx.save(build(), Path(sys.argv[1]) / f"{build.__name__}.onnx")
