"""Compiles PyTorch, TFLite and ONNX models for edge NPUs."""

from rewrite._compile import compile
from rewrite._graph import Delegate, Graph, Node, Origin, Value
from rewrite._opt import opt
from rewrite._process import CompileError, CompileWarning
from rewrite._program import Program
from rewrite._run import run
from rewrite._rwb import read_graph

__all__ = [
    "CompileError",
    "CompileWarning",
    "Delegate",
    "Graph",
    "Node",
    "Origin",
    "Program",
    "Value",
    "compile",
    "opt",
    "read_graph",
    "run",
]
