"""Continues a text with a compiled decoder, a call of `rewrite run` for each token, and checks it against PyTorch.

Usage: python generate.py PROGRAM.pte PROMPT [TOKENS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from export import CONTEXT, NAME


def scores_after(program: Path, tokens: list[int], first_position: int, folder: Path) -> torch.Tensor:
    """Makes a call for each token. The cache stays in `state.npz` for the next."""
    positions = np.arange(first_position, first_position + len(tokens))
    np.savez(folder / "in.npz", token=np.reshape(tokens, (-1, 1)), position=positions.reshape(-1, 1))
    files = {"--input": "in.npz", "--output": "out.npy", "--state": "state.npz"}
    options = [f"{option}={folder / name}" for option, name in files.items()]
    subprocess.run([os.environ.get("REWRITE", "rewrite"), "run", *options, "--", program], check=True)
    return torch.from_numpy(np.load(folder / "out.npy")[-1, 0])


def main(program: Path, prompt: str, count: int) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    tokens: list[int] = tokenizer.encode(prompt)
    given = len(tokens)
    if not 0 < given <= CONTEXT - count:
        sys.exit(f"the prompt has {given} tokens, but must have from 1 to {CONTEXT - count}")
    with tempfile.TemporaryDirectory() as folder:
        done = 0
        for _ in range(count):
            scores = scores_after(program, tokens[done:], done, Path(folder))
            done = len(tokens)
            tokens.append(int(scores.argmax()))
    print(tokenizer.decode(tokens))

    with torch.no_grad():
        exact = transformers.AutoModelForCausalLM.from_pretrained(NAME)(torch.tensor([tokens])).logits[
            0, given - 1 : -1
        ]
    ranks = (exact > exact.gather(1, torch.tensor(tokens[given:]).view(-1, 1))).sum(1)
    first, near = (ranks == 0).sum(), (ranks < 5).sum()
    print(f"Of {count} tokens, {first} are PyTorch's first choice and {near} among its first five.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 12)
