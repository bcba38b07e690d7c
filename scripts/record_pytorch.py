#!/usr/bin/env python3
"""Runs the examples of the PyTorch ops in PyTorch itself, and records the results for the tests to compare with.

Run it after changing an example in patterns/rules/import. It needs torch, torchvision, torchao, executorch and a built
`rewrite`.
"""

import argparse
import importlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from printed_examples import GraphRunner, examples_in

ROOT = Path(__file__).resolve().parents[1]
RULES = ROOT / "patterns" / "rules" / "import"
# Importing these registers the ops that are not ATen's.
OP_LIBRARIES = (
    "torch.ao.quantization.fx._decomposed",
    "executorch.exir.passes.dim_order_ops_registry",
    "executorch.backends.cortex_m.passes.replace_quant_nodes_pass",
    "torchao.quantization",
    "torchvision",
)
# Our signatures leave these out, so they take no position.
PLACEMENT_PARAMETERS = ("layout", "device", "pin_memory")
DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i8": torch.int8,
    "i16": torch.int16,
    "i32": torch.int32,
    "i64": torch.int64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def efficient_attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attn_bias: torch.Tensor | None, **options: Any
) -> list[torch.Tensor]:
    """PyTorch has this op only for GPUs, so its general attention stands in. Only the first result is real."""
    del options["compute_log_sumexp"]
    result = torch.nn.functional.scaled_dot_product_attention(query, key, value, attn_bias, **options)
    return [result, *[torch.empty(0)] * 3]


STAND_INS: dict[str, Callable[..., Any]] = {"aten._scaled_dot_product_efficient_attention": efficient_attention}


def from_pairs(argument: Any) -> Any:
    """An argument of a `complex` op, as PyTorch's own op takes it."""
    if isinstance(argument, list):
        return [from_pairs(item) for item in argument]
    if isinstance(argument, torch.Tensor):
        return torch.view_as_complex(argument.contiguous()) if argument.shape[-1] == 2 else argument.squeeze(-1)
    return argument.to_complex() if isinstance(argument, torch.dtype) else argument


def call_op(name: str, positional: list[Any], named: dict[str, Any]) -> list[torch.Tensor]:
    namespace, base, *overload = name.split(".")
    if namespace == "complex":
        named = {key: from_pairs(value) for key, value in named.items()}
        found = call_op(name.replace("complex", "aten", 1), from_pairs(positional), named)
        return [torch.view_as_real(each.resolve_conj()) if each.is_complex() else each for each in found]
    op = getattr(getattr(getattr(torch.ops, namespace), base), overload[0] if overload else "default")
    parameters = op._schema.arguments
    names = [parameter.name for parameter in parameters if parameter.name not in PLACEMENT_PARAMETERS]
    arguments = dict(zip(names, positional, strict=False)) | named
    if any(parameter.name == "device" for parameter in parameters):
        arguments["device"] = torch.device("cpu")
    results = STAND_INS.get(name, op)(**arguments)
    return list(results) if isinstance(results, (list, tuple)) else [torch.as_tensor(results)]


class PyTorchRunner(GraphRunner[torch.Tensor]):
    def tensor(self, dtype: Any, shape: list[int], elements: list[Any]) -> torch.Tensor:
        return torch.tensor(elements * math.prod(shape) if len(elements) == 1 else elements, dtype=dtype).reshape(shape)

    def call(self, name: str, arguments: list[tuple[str, Any]], outputs: int) -> list[torch.Tensor]:
        named = {key: value for key, value in arguments if key}
        return call_op(name, [value for key, value in arguments if not key], named)


def element_text(element: float, dtype: torch.dtype) -> str:
    if not dtype.is_floating_point:
        return str(element).lower()
    return repr(element if dtype == torch.float64 else float(f"{element:.8g}"))


def constant_text(tensor: torch.Tensor) -> str:
    shape = ",".join(str(size) for size in tensor.shape)
    elements = ", ".join(element_text(element, tensor.dtype) for element in tensor.flatten().tolist())
    return f"{DTYPE_NAMES[tensor.dtype]}[{shape}]{{{elements}}}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "rewrite", help="the built `rewrite`")
    parser.add_argument("--load", action="append", default=[], metavar="MODULE", help="import it, for its ops")
    parser.add_argument("rules", type=Path, nargs="?", help="record this FILE.rules into FILE.recorded instead")
    options = parser.parse_args()
    files = [options.rules] if options.rules else sorted(RULES.glob("*.rules"))
    recording = options.rules.with_suffix(".recorded") if options.rules else RULES / "pytorch.recorded"
    for library in (*OP_LIBRARIES, *options.load):
        importlib.import_module(library)

    entries = [f"// Written by scripts/record_pytorch.py with PyTorch {torch.__version__}. Don't edit it by hand."]
    entries.append("version 1")
    failures = []
    for example in examples_in(files, options.program):
        try:
            results = PyTorchRunner(example, DTYPES).run()
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as failure:
            failures.append(f"PyTorch can't run this example: {failure}\n{example}")
            continue
        entries.append(f"given {example}\ngives () -> " + ",\n  ".join(constant_text(result) for result in results))
    if failures:
        raise SystemExit("\n\n".join(failures))
    recording.write_text("\n\n".join(entries) + "\n")


if __name__ == "__main__":
    main()
