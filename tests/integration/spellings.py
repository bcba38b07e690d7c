"""The ways in which libraries and people write norms, activations, attention and rotary embeddings."""

import math
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import torch
from timm import layers as timm_layers
from timm.layers import activations as timm_activations
from timm.layers import norm as timm_norm
from timm.layers import pos_embed_sincos as timm_rotary
from torch import nn
from torch.nn import functional
from torchvision.models import convnext, swin_transformer
from transformers import activations

ROWS, IMAGE, HEADS, FEWER_HEADS = (2, 6, 16), (1, 16, 4, 4), (2, 4, 6, 8), (2, 2, 6, 8)
MASK, ANGLES = (2, 1, 6, 6), (2, 6, 8)


class Formula(nn.Module):
    """A function of the inputs, and then of `weights` vectors."""

    def __init__(self, function, weights=0):
        super().__init__()
        self.function = function
        self.weights = nn.ParameterList(torch.ones(16) for _ in range(weights))

    def forward(self, *inputs):
        return self.function(*inputs, *self.weights)


def modeling(name):
    return import_module(f"transformers.models.{name}.modeling_{name}")


def row_mean(x):
    return x.mean(-1, keepdim=True)


def normalized(x, exponentials):
    return exponentials / exponentials.sum(x.dim() - 1, keepdim=True)


def eager(name, groups=1):
    module = SimpleNamespace(num_key_value_groups=groups, training=False)
    attend = partial(modeling(name).eager_attention_forward, module, scaling=0.35, dropout=0.1)
    return Formula(lambda q, k, v, mask=None: attend(q, k, v, mask)[0])


def unfused(attention):
    attention.fused_attn = False
    return attention


def causal(q, k, v):
    scores = q @ k.mT * (1 / math.sqrt(8))
    return scores.masked_fill(torch.ones(6, 6).tril() == 0, -math.inf).softmax(-1) @ v


def by_einsum(q, k, v):
    return torch.einsum("bhij,bhjd->bhid", (torch.einsum("bhid,bhjd->bhij", q, k) * 0.35).softmax(-1), v)


def by_halves(x, cos, sin):
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


def by_pairs(x, cos, sin):
    a, b = x[..., ::2], x[..., 1::2]
    return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)


def rotating(name):
    return Formula(lambda x, cos, sin: modeling(name).apply_rotary_pos_emb(x, x, cos, sin)[0])


def sdpa(**options):
    return Formula(partial(functional.scaled_dot_product_attention, **options))


# For each op, the spellings: a module, and the shapes of its inputs if they are not one of ROWS.
SPELLINGS = {
    "rms_norm": {
        "torch": [nn.RMSNorm(16)],
        "llama": [modeling("llama").LlamaRMSNorm(16)],
        "llama_f16": [modeling("llama").LlamaRMSNorm(16).half()],
        "t5": [modeling("t5").T5LayerNorm(16)],
        "gemma": [modeling("gemma").GemmaRMSNorm(16)],
        "gemma_f16": [modeling("gemma").GemmaRMSNorm(16).half()],
        "gemma3n": [modeling("gemma3n").Gemma3nRMSNorm(16)],
        "qwen3": [modeling("qwen3").Qwen3RMSNorm(16)],
        "timm": [timm_layers.RmsNorm(16)],
        "timm_2d": [timm_layers.RmsNorm2d(16), IMAGE],
        "over_sqrt": [Formula(lambda x, w: w * x / torch.sqrt(row_mean(x * x) + 1e-6), 1)],
        "square": [Formula(lambda x: x * (1e-6 + row_mean(x.square())).rsqrt())],
        "sum": [Formula(lambda x, w: x * torch.rsqrt((x**2).sum(-1, keepdim=True) / 16 + 1e-6) * w, 1)],
        "unsqueezed": [Formula(lambda x: x * torch.rsqrt(x.pow(2).mean(-1).unsqueeze(-1) + 1e-6))],
        "length": [Formula(lambda x, w: x / (x.norm(dim=-1, keepdim=True) * 16**-0.5) * w, 1)],
        "length_plus_epsilon": [Formula(lambda x: x / (x.norm(dim=-1, keepdim=True) * 16**-0.5 + 1e-2))],
    },
    "layer_norm": {
        "torch": [nn.LayerNorm(16)],
        "torchvision_2d": [convnext.LayerNorm2d(16), IMAGE],
        "timm_2d": [timm_layers.LayerNorm2d(16), IMAGE],
        "timm_var_mean": [Formula(partial(timm_norm._layer_norm_cf, eps=1e-6), 2), IMAGE],
        "timm_squares": [Formula(partial(timm_norm._layer_norm_cf_sqm, eps=1e-6), 2), IMAGE],
        "convnext": [modeling("convnext").ConvNextLayerNorm(16, data_format="channels_first"), IMAGE],
        "vitdet": [modeling("vitdet").VitDetLayerNorm(16), IMAGE],
        "cohere": [modeling("cohere").CohereLayerNorm(16)],
        "deberta": [modeling("deberta").DebertaLayerNorm(16)],
        "var": [
            Formula(lambda x, w, b: w * (x - row_mean(x)) / (x.var(-1, False, True) + 1e-5).sqrt() + b, 2),
        ],
        "std_plus_epsilon": [Formula(lambda x: (x - row_mean(x)) / (x.std(-1, keepdim=True) + 1e-2))],
    },
    "gelu": {
        "torch": [nn.GELU()],
        "erf": [activations.GELUActivation(use_gelu_python=True)],
        "tanh": [activations.GELUTanh(use_gelu_tanh_python=True)],
        "new": [activations.NewGELUActivation()],
        "fast": [activations.FastGELUActivation()],
        "accurate": [activations.AccurateGELUActivation()],
        "bloom": [Formula(modeling("bloom").bloom_gelu_forward)],
        "timm_tanh": [timm_activations.GELUTanh()],
        "cdf": [Formula(lambda x: x * (0.5 * (1 + torch.erf(x / 1.41421))))],
    },
    "silu": {
        "torch": [nn.SiLU()],
        "transformers": [activations.SiLUActivation()],
        "timm_swish": [timm_activations.Swish()],
        "gated": [Formula(lambda x, y: functional.silu(x) * y), ROWS, ROWS],
        "over_exp": [Formula(lambda x: x / (1 + torch.exp(-x)))],
        "times_inverse": [Formula(lambda x: x * (1 / (torch.exp(-x) + 1)))],
    },
    "softmax": {
        "torch": [nn.Softmax(-1)],
        "plain": [Formula(lambda x: normalized(x, x.exp()))],
        "exp_twice": [Formula(lambda x: x.exp() / x.exp().sum(1, keepdim=True))],
        "amax": [Formula(lambda x: normalized(x, (x - x.amax(-1, keepdim=True)).exp()))],
        "max": [Formula(lambda x: normalized(x, (x - x.max(-1, keepdim=True).values).exp()))],
    },
    "attention": {
        "sdpa": [sdpa(), HEADS, HEADS, HEADS],
        "sdpa_causal": [sdpa(is_causal=True), HEADS, HEADS, HEADS],
        "sdpa_mask": [sdpa(), HEADS, HEADS, HEADS, MASK],
        "sdpa_causal_f16": [sdpa(is_causal=True, enable_gqa=True), HEADS, FEWER_HEADS, FEWER_HEADS],
        "sdpa_mask_f16": [sdpa(), HEADS, HEADS, HEADS, MASK],
        "sdpa_grouped": [sdpa(enable_gqa=True), HEADS, FEWER_HEADS, FEWER_HEADS],
        "llama": [eager("llama", 2), HEADS, FEWER_HEADS, FEWER_HEADS, MASK],
        "llama_f16": [eager("llama"), HEADS, HEADS, HEADS, MASK],
        "gpt2": [eager("gpt2"), HEADS, HEADS, HEADS, MASK],
        "bert": [eager("bert"), HEADS, HEADS, HEADS],
        "timm": [timm_layers.Attention(16, 2), ROWS],
        "timm_unfused": [unfused(timm_layers.Attention(16, 2)), ROWS],
        "torchvision_swin": [swin_transformer.ShiftedWindowAttention(16, [2, 2], [0, 0], 2), (1, 4, 4, 16)],
        "torchvision_shifted": [swin_transformer.ShiftedWindowAttention(16, [2, 2], [1, 1], 2), (2, 4, 4, 16)],
        "multihead": [nn.TransformerEncoderLayer(16, 2, 16, batch_first=True), ROWS],
        "divided": [Formula(lambda q, k, v: (q @ k.mT / 4).softmax(-1) @ v), ROWS, ROWS, ROWS],
        "masked_fill": [Formula(causal), HEADS, HEADS, HEADS],
        "einsum": [Formula(by_einsum), HEADS, HEADS, HEADS],
    },
    "rotary": {
        "llama": [rotating("llama"), HEADS, ANGLES, ANGLES],
        "gpt_neox": [rotating("gpt_neox"), HEADS, (2, 6, 4), (2, 6, 4)],
        "cohere": [rotating("cohere"), HEADS, ANGLES, ANGLES],
        "gptj": [Formula(modeling("gptj").apply_rotary_pos_emb), HEADS, (2, 4, 4), (2, 4, 4)],
        "timm": [Formula(timm_rotary.apply_rot_embed), HEADS, (6, 8), (6, 8)],
        "timm_half": [Formula(partial(timm_rotary.apply_rot_embed, half=True)), HEADS, (6, 8), (6, 8)],
        "halves": [Formula(by_halves), HEADS, (6, 4), (6, 4)],
        "pairs": [Formula(by_pairs), HEADS, (6, 4), (6, 4)],
    },
}


def exported(op, name):
    """The spelling with random weights, as a program with example inputs."""
    module, *shapes = SPELLINGS[op][name]
    torch.manual_seed(0)
    for weight in module.parameters():
        nn.init.uniform_(weight, *((0.5, 1.5) if weight.dim() == 1 else (-0.3, 0.3)))
    dtype = torch.float16 if name.endswith("f16") else torch.float32
    return torch.export.export(module.eval(), tuple(torch.randn(shape, dtype=dtype) for shape in shapes or [ROWS]))
