"""Which networks are measured. networks.py and trained.py build them, and need PyTorch."""

# Those with published weights, and the chip that each is measured on. Only these can give accuracy, flash or the U55's
# cycles, since Vela compresses weights and the U55 waits for them.
TRAINED = {
    "resnet18": "u55",
    "mobilenetv2_100": "u55",
    "mobilenetv3_small": "u55",
    "efficientnet_b0": "u55",
    "deit_tiny": "u85",
    "minilm": "u85",
    "distilgpt2": "u85",
}
SAMPLES = 32  # for calibration, and as many again held out
WITHOUT_CLASSES = ("minilm",)
FROM_ONNX = ("resnet18", "mobilenetv2_100", "minilm")
TIMED_QUANTIZING = ("resnet18", "mobilenetv2_100", "mobilenetv3_small", "efficientnet_b0", "minilm")

# Many structures, most of them with random weights, for compile times and the U85's cycles.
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
# ExecuTorch takes more than 15 minutes over an int8 DeiT.
INT8_NETWORKS = tuple(network for network in NETWORKS if network != "deit_tiny")
IMAGE_NETWORKS = ("mobilenet_v2", "resnet18")
