"""Exports one step of DistilGPT2 with a cache, and samples to calibrate it with.

Needs PyTorch and transformers, and downloads the weights from Hugging Face: python export.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from torch import Tensor, nn

NAME = "distilbert/distilgpt2"
CONTEXT = 32  # the tokens that the cache holds
CALIBRATION_TEXT = """The ferry left the harbour at dawn, and by noon the island was in sight. Most of the passengers
had never been there before, so they stood at the rail and watched the cliffs grow. A new study shows that people who
sleep well learn faster than those who do not. The researchers asked 200 students to keep a diary for a month, and then
tested what they could remember of a lecture. "We did not expect such a large effect," one of them said."""


class CachedBlock(nn.Module):
    """One of GPT-2's blocks, for a single token. It keeps the keys and the values of those before it."""

    keys: Tensor
    values: Tensor

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block
        self.heads = block.attn.num_heads
        for cache in ("keys", "values"):
            self.register_buffer(cache, torch.zeros(self.heads, CONTEXT, block.attn.head_dim))

    def forward(self, x: Tensor, position: Tensor, is_seen: Tensor) -> Tensor:
        query, key, value = self.block.attn.c_attn(self.block.ln_1(x)).view(3, self.heads, 1, -1)
        self.keys[:, position] = key
        self.values[:, position] = value
        mixed = nn.functional.scaled_dot_product_attention(query, self.keys, self.values, is_seen)
        x = x + self.block.attn.c_proj(mixed.view(1, -1))
        return x + self.block.mlp(self.block.ln_2(x))


class Step(nn.Module):
    """Takes a token and its position, and gives the score of every token that may follow."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        body = model.transformer
        self.words, self.places, self.norm = body.wte, body.wpe, body.ln_f
        self.places.weight = nn.Parameter(self.places.weight[:CONTEXT].clone())
        self.blocks = nn.ModuleList(CachedBlock(block) for block in body.h)
        # GPT-2's scores share a large offset, which would use up their 8 bits and changes no choice.
        self.head = nn.Linear(self.words.embedding_dim, self.words.num_embeddings, bias=False)
        self.head.weight = nn.Parameter(self.words.weight - self.words.weight.mean(0))

    def forward(self, token: Tensor, position: Tensor) -> Tensor:
        x = self.words(token) + self.places(position)
        is_seen = torch.arange(CONTEXT, dtype=torch.int32).view(1, -1) <= position
        for block in self.blocks:
            x = block(x, position, is_seen)
        return self.head(self.norm(x))


def main(folder: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME)
    step = Step(model).eval().requires_grad_(False)
    example = (torch.tensor([0], dtype=torch.int32), torch.tensor([0], dtype=torch.int32))
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(step, example), folder / "step.pt2")

    # Samples are consecutive calls. Each return to position 0 starts a new text.
    tokens = transformers.AutoTokenizer.from_pretrained(NAME).encode(" ".join(CALIBRATION_TEXT.split()))[: 2 * CONTEXT]
    positions = np.arange(len(tokens)) % CONTEXT
    np.savez(folder / "calibration.npz", token=np.reshape(tokens, (-1, 1)), position=positions.reshape(-1, 1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
