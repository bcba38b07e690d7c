"""Runs what the compiler writes in other people's tools: ExecuTorch, the TOSA reference model and Arm's emulator."""
