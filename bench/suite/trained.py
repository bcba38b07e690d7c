"""Networks with their published weights, and real data for them. Random weights have no outliers to quantize."""

import importlib.metadata
import random
import re
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any, NamedTuple

import torch
from torch import nn

from suite.catalog import SAMPLES

TOKENS = 16
Sample = tuple[torch.Tensor, ...]

# Files that the packages ship. No photograph is in both sets.
CALIBRATION_PHOTOS = {
    "scikit-image": [f"skimage/data/{name}" for name in ("astronaut.png", "coffee.png", "rocket.jpg", "coins.png")],
    "scikit-learn": ["sklearn/datasets/images/china.jpg"],
}
HELD_OUT_PHOTOS = {
    "scikit-image": [f"skimage/data/{name}" for name in ("chelsea.png", "motorcycle_left.png", "camera.png")],
    "scikit-learn": ["sklearn/datasets/images/flower.jpg"],
}


class Network(NamedTuple):
    module: nn.Module
    calibration: list[Sample]
    held_out: list[Sample]


class Function(nn.Module):
    """A module from a function of (inputs..., **submodules)."""

    def __init__(self, function: Callable[..., Any], **parts: nn.Module) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs, **dict(self.named_children()))


def _crops(photos: dict[str, list[str]], config: dict[str, Any]) -> list[Sample]:
    """The same for every network, but normalized as `config` says that it was trained."""
    from torchvision import io, transforms

    paths = [
        importlib.metadata.distribution(package).locate_file(file) for package in photos for file in photos[package]
    ]
    images = [io.decode_image(str(path), "RGB") / 255 for path in paths]
    crop = transforms.RandomResizedCrop(config["input_size"][1:], scale=(0.25, 1))
    normalize = transforms.Normalize(config["mean"], config["std"])
    torch.manual_seed(0)
    return [(normalize(crop(images[i % len(images)]))[None].contiguous(),) for i in range(SAMPLES)]


def classifier(name: str) -> Network:
    import timm

    module = timm.create_model(name, pretrained=True)
    return Network(module, *(_crops(photos, module.pretrained_cfg) for photos in (CALIBRATION_PHOTOS, HELD_OUT_PHOTOS)))


def _sentences(least_words: int) -> list[str]:
    """Twice `SAMPLES` from Python's help topics. Each has an opening of its own, since only that may be kept."""
    text = " ".join(" ".join(topics.values()).split())
    found = re.findall(r"(?<=\. )[A-Z][A-Za-z ,]+\.", text)
    by_opening = {tuple(words[:4]): each for each in found if len(words := each.split()) >= least_words}
    return random.Random(0).sample(sorted(by_opening.values()), 2 * SAMPLES)


def _halved(module: nn.Module, *inputs: torch.Tensor) -> Network:
    samples = [tuple(row[None].int() for row in rows) for rows in zip(*inputs, strict=True)]
    return Network(module, samples[:SAMPLES], samples[SAMPLES:])


def sentence_encoder(name: str) -> Network:
    import transformers

    encoder = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(_sentences(5), padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt")
    module = Function(lambda ids, mask, encoder: encoder(ids, mask).last_hidden_state, encoder=encoder)
    return _halved(module, tokens.input_ids, tokens.attention_mask)


def language_model(name: str) -> Network:
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", use_cache=False)
    # GPT-2 has a class of its own for a linear layer. PT2E is given the usual one, whose weights it knows.
    for path, layer in list(model.named_modules()):
        if isinstance(layer, transformers.Conv1D):
            linear = nn.Linear(*layer.weight.shape)
            linear.load_state_dict({"weight": layer.weight.T, "bias": layer.bias})
            model.set_submodule(path, linear)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(_sentences(TOKENS), truncation=True, max_length=TOKENS, return_tensors="pt")
    return _halved(Function(lambda ids, model: model(ids).logits, model=model), tokens.input_ids)


BUILDERS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: classifier("resnet18.a1_in1k"),
    "mobilenetv2_100": lambda: classifier("mobilenetv2_100.ra_in1k"),
    "mobilenetv3_small": lambda: classifier("mobilenetv3_small_100.lamb_in1k"),
    "efficientnet_b0": lambda: classifier("efficientnet_b0.ra_in1k"),
    "deit_tiny": lambda: classifier("deit_tiny_patch16_224.fb_in1k"),
    "minilm": lambda: sentence_encoder("sentence-transformers/all-MiniLM-L6-v2"),
    "distilgpt2": lambda: language_model("distilbert/distilgpt2"),
}
