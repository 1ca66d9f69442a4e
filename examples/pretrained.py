"""Factories for `policy-trt export`: image classifiers from Hugging Face's transformers.

    policy-trt export examples/pretrained.py:resnet50 --shape 224 224 -o resnet50.onnx

All take `pixel_values` and give `logits` over the 1000 ImageNet classes. The `seeded_` ones have
the same architectures with random weights, and need no network.
"""

import torch
import transformers

_CLASSES = 1000


def resnet18() -> torch.nn.Module:
    return transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-18")


def resnet50() -> torch.nn.Module:
    return transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")


def vit_base() -> torch.nn.Module:
    return transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")


def seeded_resnet50() -> torch.nn.Module:
    torch.manual_seed(0)
    config = transformers.ResNetConfig(num_labels=_CLASSES)
    model = transformers.ResNetForImageClassification(config)
    # Untrained statistics normalise nothing, and activations would grow past FP16's range.
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            if name.endswith("layer.2.normalization"):
                # As after training, each block adds little. At 1, rounding errors would snowball.
                torch.nn.init.constant_(layer.weight, 0.1)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def seeded_vit_base() -> torch.nn.Module:
    torch.manual_seed(0)
    return transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=_CLASSES))
