"""Reads `.rwb` files. Each `fields` call lists a table's fields in the order of serialize/rwb/rwb.fbs."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from rewrite import _bfloat16
from rewrite._graph import Delegate, Graph, Node, Origin, Value

Item = TypeVar("Item")

VERSION = 2
ALIGNMENT = 64
LONGEST_SHARED_STRING = 128
STORED_AS = {"bool": "?", "u8": "u1", "i8": "i1", "i16": "<i2", "i32": "<i4", "i48": "<i8", "i64": "<i8"}
STORED_AS |= {"f16": "<f2", "bf16": "<u2", "f32": "<f4", "f64": "<f8"}
NONE, BOOL, INT, FLOAT, DTYPE, STRING, VALUE, LIST, REGION = range(9)


class _Unreadable(Exception):
    pass


def _damaged(how: str) -> _Unreadable:
    return _Unreadable(f"the file is damaged: {how}")


def _at(items: Sequence[Item], index: int | None) -> Item:
    """A field that is absent is 0."""
    if not 0 <= (index or 0) < len(items):
        raise _damaged("an index is out of range")
    return items[index or 0]


class _Structure:
    """The FlatBuffer at the start of the file. Python's runtime has no verifier, so lengths are checked here."""

    def __init__(self, buffer: memoryview) -> None:
        self.buffer = buffer
        self.unspent = len(buffer)

    def fields(self, position: int, *kinds: str) -> list[Any]:
        """A kind is `text`, `table`, a `struct` format, or in brackets a vector of tables or of a format.

        A table is given as its position. An absent field is None, or empty if it is text or a vector.
        """
        self._spend(4)
        table = flatbuffers.Table(self.buffer, position)
        return [self._field(table, table.Offset(4 + 2 * slot), kind) for slot, kind in enumerate(kinds)]

    def _field(self, table: Any, offset: int, kind: str) -> Any:
        if not offset:
            return "" if kind == "text" else [] if kind.startswith("[") else None
        if kind == "table":
            return table.Indirect(table.Pos + offset)
        if kind != "text" and not kind.startswith("["):
            return struct.unpack_from(f"<{kind}", self.buffer, table.Pos + offset)[0]
        item = "<" + {"text": "B", "[table]": "I"}.get(kind, kind.strip("[]"))
        start, size = table.Vector(offset), table.VectorLen(offset) * struct.calcsize(item)
        if start + size > len(self.buffer):
            raise _damaged("it is no valid FlatBuffer")
        if kind != "text" or size > LONGEST_SHARED_STRING:
            self._spend(size)
        content = self.buffer[start : start + size]
        if kind == "text":
            return str(content, "utf-8", "replace")
        if kind == "[table]":
            return [table.Indirect(position) for position in range(start, start + size, 4)]
        return [each[0] if len(each) == 1 else each for each in struct.iter_unpack(item, content)]

    def _spend(self, size: int) -> None:
        """Many offsets may lead to one part, which would make a small file take for ever."""
        self.unspent -= size
        if self.unspent < 0:
            raise _damaged("its parts overlap")


class _Reader:
    def __init__(self, structure: _Structure, data: memoryview) -> None:
        self.fields = structure.fields
        self.data = data
        self.types: list[tuple[str, tuple[int, ...]]] = []
        self.tensors: list[NDArray[Any]] = []
        self.tensor_types: list[tuple[str, tuple[int, ...]]] = []
        self.origins: list[Origin] = []

    def program(self, position: int) -> Graph:
        kinds = ("I", "[table]", "[QI4x]", "[table]", "table", "[table]")
        _, types, tensors, origins, main, delegates = self.fields(position, *kinds)
        self.types = list(map(self._type, types))
        self._read_tensors(tensors)
        self.origins = [Origin(*self.fields(origin, "text", "text", "text", "text")) for origin in origins]
        return self._graph(main, tuple(map(self._delegate, delegates)))

    def _type(self, position: int) -> tuple[str, tuple[int, ...]]:
        dtype, shape = self.fields(position, "text", "[q]")
        if dtype not in STORED_AS or min(shape, default=0) < 0:
            raise _damaged(f"there is no type {dtype!r}{shape}")
        return dtype, tuple(shape)

    def _read_tensors(self, stored: list[tuple[int, int]]) -> None:
        end = 0
        for offset, type_index in stored:
            dtype, shape = _at(self.types, type_index)
            if offset < end:
                raise _damaged("its tensors overlap")
            end = offset + math.prod(shape) * np.dtype(STORED_AS[dtype]).itemsize
            if end > len(self.data):
                raise _damaged("it is cut short")
            array = _bfloat16.widened(np.frombuffer(self.data[offset:end], STORED_AS[dtype]).reshape(shape))
            array.flags.writeable = False
            self.tensors.append(array)
            self.tensor_types.append((dtype, shape))

    def _argument(self, position: int, values: list[Value]) -> tuple[str, Any]:
        name, kind, number, text, items, region = self.fields(position, "text", "B", "q", "text", "[table]", "table")
        kind, number = kind or NONE, number or 0
        if kind == VALUE:
            return name, _at(values, number)
        if kind == REGION:
            return name, self._graph(region)
        if kind == LIST:
            return name, [self._argument(item, values)[1] for item in items]
        (real,) = struct.unpack("<d", struct.pack("<q", number))
        plain = {NONE: None, BOOL: bool(number), INT: number, FLOAT: real, DTYPE: text, STRING: text}
        if kind not in plain:
            raise _damaged("an argument has no kind")
        return name, plain[kind]

    def _node(self, position: int, values: list[Value]) -> Node:
        op, stored, types, tensor, origin, rule = self.fields(position, "text", "[table]", "[I]", "I", "I", "text")
        if not op:
            raise _damaged("a node has no op")
        arguments = dict(self._argument(argument, values) for argument in stored)
        if tensor is None:
            results = [Value(len(values) + i, *_at(self.types, index)) for i, index in enumerate(types)]
        else:
            results = [Value(len(values), *_at(self.tensor_types, tensor), constant=_at(self.tensors, tensor))]
        values += results
        return Node(op, arguments, tuple(results), None if origin is None else _at(self.origins, origin), rule)

    def _graph(self, position: int | None, delegates: tuple[Delegate, ...] = ()) -> Graph:
        if position is None:
            raise _damaged("a graph is missing")
        stored_inputs, stored_nodes, stored_outputs = self.fields(position, "[table]", "[table]", "[table]")
        inputs: list[Value] = []
        state = {}
        for stored in stored_inputs:
            name, type_index, tensor = self.fields(stored, "text", "I", "I")
            inputs.append(Value(len(inputs), *_at(self.types, type_index), name))
            if tensor is not None:
                if _at(self.tensor_types, tensor) != _at(self.types, type_index):
                    raise _damaged("an input's state has another type")
                state[inputs[-1]] = self.tensors[tensor]
        values = inputs.copy()
        nodes = tuple(self._node(node, values) for node in stored_nodes)
        outputs, updates = [], {}
        for stored in stored_outputs:
            value, updated = self.fields(stored, "I", "I")
            if updated is None:
                outputs.append(_at(values, value))
            else:
                updates[_at(inputs, updated)] = _at(values, value)
        return Graph(tuple(inputs), nodes, tuple(outputs), state, updates, delegates)

    def _delegate(self, position: int) -> Delegate:
        backend, graph, tensor, stored_specs = self.fields(position, "text", "table", "I", "[table]")
        payload = b"" if tensor is None else _at(self.tensors, tensor).tobytes()
        specs = dict(self.fields(spec, "text", "text") for spec in stored_specs)
        return Delegate(backend, self._graph(graph), payload, specs)


def _read(file: bytes) -> Graph:
    if not flatbuffers.util.BufferHasIdentifier(file, 0, b"RWBP", size_prefixed=True):
        raise _Unreadable("this is not an .rwb file")
    size = 4 + flatbuffers.util.GetSizePrefix(file, 0)
    data_start = size + -size % ALIGNMENT
    if size < 0 or data_start > len(file):
        raise _damaged("it is cut short")
    structure = _Structure(memoryview(file)[:size])
    root = flatbuffers.Table(structure.buffer, 0).Indirect(4)
    (version,) = structure.fields(root, "I")
    if not version:
        raise _damaged("it has no version")
    if version > VERSION:
        raise _Unreadable(f"this is .rwb format version {version}, but this release reads only up to version {VERSION}")
    return _Reader(structure, memoryview(file)[data_start:]).program(root)


def read_graph(path: str | os.PathLike[str]) -> Graph:
    """Reads an `.rwb` file. Its structure is checked, but not whether each op suits its arguments.

    Raises:
        ValueError: The file is of another format, damaged, or of a newer version.
    """
    file = Path(path).read_bytes()
    try:
        return _read(file)
    except _Unreadable as reason:
        raise ValueError(f"{os.fspath(path)}: {reason}") from None
    # What the runtime and NumPy raise for an offset or a shape that is out of range, and Python for endless nesting.
    except (struct.error, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{os.fspath(path)}: {_damaged('it is no valid FlatBuffer')}") from error
