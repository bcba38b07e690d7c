"""Compiles PyTorch models for edge NPUs."""

from rewrite._compile import Program, compile
from rewrite._process import CompileError, CompileWarning

__all__ = ["CompileError", "CompileWarning", "Program", "compile"]
