"""Builds runtime.cpp against the libraries in the `executorch` package, and calls it on raw bytes."""

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
import sysconfig
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

EXECUTORCH = Path(sysconfig.get_path("platlib")) / "executorch"
SOURCE = Path(__file__).with_suffix(".cpp")
COMPILE_FLAGS = [
    "-std=c++17",
    "-DC10_USING_CUSTOM_GENERATED_MACROS",
    "-DET_EVENT_TRACER_ENABLED",
    "-Wno-deprecated-declarations",
    f"-isystem{EXECUTORCH}/include",
    f"-isystem{EXECUTORCH}/include/executorch/runtime/core/portable_type/c10",
]
LINK_FLAGS = [
    f"-L{EXECUTORCH}/lib",
    f"-Wl,-rpath,{EXECUTORCH}/lib",
    "-Wl,--no-as-needed",  # the kernels register themselves, so nothing refers to their libraries
    "-lexecutorch",
    "-lexecutorch_kernels_optimized",
    "-lexecutorch_kernels_quantized",
]
BACKEND_IDS = [b"TOSABackend", b"EthosUBackend", b"VgfBackend", b"RewriteBackend"]

DelegateRunner = Callable[[int, bytes, list[bytes]], list[bytes]]
"""Takes a delegate's index, payload and arguments, and returns the contents of the trailing, output arguments."""


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    def read(self) -> bytes:
        return ctypes.string_at(self.data, self.size) if self.size else b""

    def write(self, content: bytes) -> None:
        assert len(content) == self.size, f"a delegate writes {len(content)} bytes into {self.size}"
        ctypes.memmove(self.data, content, self.size)


OnDelegate = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int, Buffer, ctypes.POINTER(Buffer), ctypes.c_int)
OnOutput = ctypes.CFUNCTYPE(None, Buffer)


def _check(code: int, action: str) -> None:
    assert code == 0, f"ExecuTorch fails to {action}, with error 0x{code:x}"


@functools.cache
def _library() -> ctypes.CDLL:
    """It is kept in the Python environment, under a name that changes with whatever it is built from."""
    recipe = [SOURCE.read_text(), COMPILE_FLAGS, LINK_FLAGS, (EXECUTORCH / "lib/libexecutorch.so").stat().st_mtime]
    path = Path(sys.prefix) / f"pte-runtime-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}.so"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", "-shared", "-fPIC", *COMPILE_FLAGS, SOURCE, "-o", draft, *LINK_FLAGS], check=True)
        draft.replace(path)
    library = ctypes.CDLL(str(path))
    for backend_id in BACKEND_IDS:
        _check(library.pte_register_backend(backend_id), "register a backend")
    return library


class Module:
    """A verified program, whose methods share their memory."""

    def __init__(self, path: Path) -> None:
        self.handle = ctypes.c_void_p()
        code = _library().pte_open(bytes(path), ctypes.byref(self.handle))
        weakref.finalize(self, _library().pte_close, self.handle)
        _check(code, f"load {path.name}")


class Method:
    """A loaded method. It keeps its state from call to call."""

    def __init__(self, program: Path | Module, name: str = "forward") -> None:
        self.module = program if isinstance(program, Module) else Module(program)
        self._name = name.encode()
        _check(_library().pte_load(self.module.handle, self._name), f"load {name}")

    def __call__(self, inputs: Sequence[bytes], run_delegate: DelegateRunner) -> list[bytes]:
        failures: list[BaseException] = []
        outputs: list[bytes] = []

        @OnDelegate
        def on_delegate(index, payload, arguments, count):
            try:
                results = run_delegate(index, payload.read(), [arguments[i].read() for i in range(count)])
                for i, result in enumerate(results, count - len(results)):
                    arguments[i].write(result)
            except BaseException as failure:  # it can't cross the C frames
                failures.append(failure)
            return not failures

        # Copies, since a program may write to its inputs.
        buffers = [ctypes.create_string_buffer(content) for content in inputs]
        pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
        on_output = OnOutput(lambda buffer: outputs.append(buffer.read()))
        code = _library().pte_call(self.module.handle, self._name, pointers, on_delegate, on_output)
        if failures:
            raise failures[0]
        _check(code, "run the program")
        return outputs
