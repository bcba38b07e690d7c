"""Idioms are found in exports of the libraries' own modules. It needs PyTorch, torchvision, timm and transformers."""

import pytest

torch = pytest.importorskip("torch")
for library in ("torchvision", "timm", "transformers"):
    pytest.importorskip(library)
spellings = pytest.importorskip("spellings")

pytestmark = pytest.mark.filterwarnings("ignore:The given buffer is not writable")

# PyTorch has no op for rotary embeddings.
FUSED = {"attention": "scaled_dot_product_attention", "rotary": None}


@pytest.mark.parametrize(("op", "name"), [(op, name) for op, names in spellings.SPELLINGS.items() for name in names])
def test_a_spelling_becomes_one_op_with_the_same_results(rewrite, tmp_path, op, name):
    original = spellings.exported(op, name)
    torch.export.save(original, tmp_path / "model.pt2")
    # An epsilon outside the root makes another function.
    count = 0 if name.endswith("plus_epsilon") else 1
    assert rewrite("opt", "model.pt2").stdout.count(f"= {op}(") == count

    rewrite("opt", "model.pt2", "-o", "out.pt2")
    program = torch.export.load(tmp_path / "out.pt2")
    if fused := FUSED.get(op, op):
        assert sum(str(node.target).startswith(f"aten.{fused}.") for node in program.graph.nodes) == count
    inputs, _ = original.example_inputs
    # The fused ops round 16-bit floats once, and the spellings at every step.
    tolerance = {"rtol": 2e-3, "atol": 2e-3} if name.endswith("f16") else {}
    with torch.no_grad():
        torch.testing.assert_close(program.module()(*inputs), original.module()(*inputs), **tolerance)
