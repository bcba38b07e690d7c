"""Tells the model's inputs from the labels that come with them in a batch."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from rewrite._inputs import Leaf, leaves_of
from rewrite._signature import Input

Fits = Callable[[NDArray[Any], Input], bool]


def _is_same_kind(array: NDArray[Any], wanted: Input) -> bool:
    if wanted.dtype == "bf16" and array.dtype.str.endswith(("u2", "V2")):
        return True
    return array.dtype.kind in ("b" if wanted.dtype == "bool" else "f" if "f" in wanted.dtype else "iu")


def _is_batch_for(array: NDArray[Any], wanted: Input) -> bool:
    return _is_same_kind(array, wanted) and array.ndim == len(wanted.shape) and array.shape[1:] == wanted.shape[1:]


def _is_example_for(array: NDArray[Any], wanted: Input) -> bool:
    return _is_batch_for(array[None], wanted)


def _is_either_for(array: NDArray[Any], wanted: Input) -> bool:
    return _is_batch_for(array, wanted) or _is_example_for(array, wanted)


def _earliest(leaves: Sequence[Leaf], inputs: Sequence[Input], fits: Fits) -> list[int] | None:
    """The first positions, in rising order, that hold something for each input."""
    names = {wanted.name for wanted in inputs} & {leaf.key for leaf in leaves}

    def suits(leaf: Leaf, wanted: Input) -> bool:
        return (leaf.key == wanted.name or names.isdisjoint({leaf.key, wanted.name})) and fits(leaf.array, wanted)

    remaining = enumerate(leaves)
    positions = [next((i for i, leaf in remaining if suits(leaf, wanted)), -1) for wanted in inputs]
    return None if -1 in positions else positions


def _leading(batch: object, count: int) -> list[Leaf]:
    """Those of the first items of a tuple or list, if they hold just that many."""
    leaves: list[Leaf] = []
    for item in batch if isinstance(batch, tuple | list) else ():
        leaves += leaves_of(item)
        if len(leaves) >= count:
            break
    return leaves if len(leaves) == count else []


def _describe(leaves: Sequence[Leaf], inputs: Sequence[Input]) -> str:
    held = (("" if key is None else f"{key}: ") + f"{array.dtype}{list(array.shape)}" for array, key in leaves)
    return f"it holds ({', '.join(held)}), and the model takes ({', '.join(map(str, inputs))})"


def without_labels(batch: object, index: int, inputs: Sequence[Input]) -> list[NDArray[Any]]:
    """The arrays for the inputs, in their order. A batch with none to spare is not judged here."""
    leaves = leaves_of(batch)
    if not leaves:
        raise ValueError(f"calibration sample {index} holds no tensor")
    named = [[leaf.array for leaf in leaves if leaf.key == wanted.name] for wanted in inputs]
    if all(len(arrays) == 1 for arrays in named):
        return [array for (array,) in named]
    if len(leaves) <= len(inputs):
        return [leaf.array for leaf in leaves]

    leading = _leading(batch, len(inputs))
    # Labels of shape [N] would also pass for one example of N features, so whole batches are looked for first.
    for fits in (_is_batch_for, _is_either_for):
        # By PyTorch's convention inputs come first, which settles pairs that look alike, such as (noisy, clean).
        if _earliest(leading, inputs, fits):
            return [leaf.array for leaf in leading]
        if (first := _earliest(leaves, inputs, fits)) is None:
            continue
        last = _earliest(leaves[::-1], inputs[::-1], fits) or []
        if first != [len(leaves) - 1 - i for i in reversed(last)] or _earliest(leading, inputs, _is_example_for):
            raise ValueError(
                f"calibration sample {index} is ambiguous: {_describe(leaves, inputs)}; "
                "yield only the inputs, or a dictionary with their names as keys"
            )
        return [leaves[i].array for i in first]
    raise ValueError(f"calibration sample {index} doesn't fit: {_describe(leaves, inputs)}")
