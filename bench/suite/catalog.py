"""Which networks are measured. networks.py builds them, and needs PyTorch."""

NETWORKS = (
    "autoencoder",
    "ds_cnn",
    "resnet8",
    "mobilenet_v1_025",
    "mobilenet_v2",
    "mobilenet_v3",
    "resnet18",
    "lstm",
    "encoder_block",
    "minilm",
    "deit_tiny",
    "unet",
    "conv1d",
    "shufflenet_v2",
)
IMAGE_NETWORKS = ("mobilenet_v2", "resnet18")


def chips_of(network: str) -> tuple[str, ...]:
    """Those for which it is compiled as int8. ExecuTorch takes more than 15 minutes over an int8 DeiT."""
    return {"minilm": ("u85",), "deit_tiny": ()}.get(network, ("u55", "u85"))
