"""The policy in PyTorch. Importing this module imports torch."""

import copy
import itertools

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from policy_trt.policy.yopo.architecture import (
    BACKBONE,
    HEADS,
    PATH_CHANNELS,
    PROJECTIONS,
    STATE_CHANNELS,
    Architecture,
)
from policy_trt.policy.yopo.checkpoint import Checkpoint
from policy_trt.policy.yopo.spec import Generation, YopoSpec
from policy_trt.runtime.runner import TensorSpec
from policy_trt.runtime.torch_runner import TorchRunner


def _convolution(fed: int, width: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(fed, width, kernel, stride, padding=kernel // 2, bias=False)


class _Block(nn.Module):
    def __init__(self, fed: int, width: int, halves: bool) -> None:
        super().__init__()
        self.conv1 = _convolution(fed, width, 3, 2 if halves else 1)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = _convolution(width, width, 3)
        self.bn2 = nn.BatchNorm2d(width)
        shortcut = [_convolution(fed, width, 1, 2), nn.BatchNorm2d(width)] if halves else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, features: Tensor) -> Tensor:
        inner = functional.relu(self.bn1(self.conv1(features)))
        return functional.relu(self.bn2(self.conv2(inner)) + self.downsample(features))


def _backbone(architecture: Architecture) -> nn.Sequential:
    # Children are named as in a checkpoint, so that its keys differ only by prefix.
    layers = nn.Sequential()
    layers.add_module("conv1", _convolution(1, architecture.stem_width, 7, 2))
    layers.add_module("bn1", nn.BatchNorm2d(architecture.stem_width))
    layers.add_module("relu", nn.ReLU())
    widths = (architecture.stem_width, *architecture.stage_widths)
    for stage, (fed, width) in enumerate(itertools.pairwise(widths), start=1):
        blocks = nn.Sequential(_Block(fed, width, halves=True), _Block(width, width, halves=False))
        layers.add_module(f"layer{stage}", blocks)
    layers.add_module("projection", _convolution(widths[-1], architecture.features, 1))
    return layers


def _head(architecture: Architecture) -> nn.Sequential:
    inputs, outputs = STATE_CHANNELS + architecture.features, architecture.output_channels
    widths = (inputs, *architecture.head_widths, outputs)
    layers: list[nn.Module] = []
    for fed, width in itertools.pairwise(widths):
        layers += [nn.Conv2d(fed, width, 1), getattr(nn, architecture.head_activation)()]
    return nn.Sequential(*layers[:-1])


class PolicyNetwork(nn.Module):
    """Depth and state in; out, what that generation's own node expects."""

    def __init__(self, architecture: Architecture, spec: YopoSpec) -> None:
        super().__init__()
        self.backbone = _backbone(architecture)
        self.head = _head(architecture)
        activations = {"tanh": nn.Tanh, "relu": nn.ReLU, "softplus": nn.Softplus}
        self.score_activation = activations[architecture.score_activation]()
        self._score_is_separate_output = spec.score_is_separate_output
        self._corridor = spec.corridor
        self._widths = [PATH_CHANNELS[architecture.generation], 1]
        if self._corridor:
            self._widths += [self._corridor.samples] * 2
        self._half_backbone = False

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, spec: YopoSpec) -> "PolicyNetwork":
        network = cls(checkpoint.architecture, spec)
        generation = checkpoint.architecture.generation

        def renamed(key: str) -> str:
            key = key.replace(PROJECTIONS[generation], "backbone.projection")
            return key.replace(BACKBONE, "backbone").replace(HEADS[generation], "head")

        tensors = checkpoint.tensors.items()
        network.load_state_dict({renamed(key): torch.from_numpy(value) for key, value in tensors})
        return network.eval().requires_grad_(False)

    def checkpoint_tensors(self, generation: Generation) -> dict[str, Tensor]:
        """The weights under the names that a checkpoint gives them."""

        def renamed(key: str) -> str:
            part, rest = key.split(".", 1)
            if part == "head":
                return f"{HEADS[generation]}.{rest}"
            return f"{BACKBONE}.{rest}".replace(f"{BACKBONE}.projection", PROJECTIONS[generation])

        return {renamed(key): tensor for key, tensor in self.state_dict().items()}

    def forward(self, depth: Tensor, state: Tensor) -> Tensor | tuple[Tensor, ...]:
        if self._half_backbone:
            features = self.backbone(depth.half()).float()
        else:
            features = self.backbone(depth)
        return self.decide(features, state)

    def decide(self, features: Tensor, state: Tensor) -> Tensor | tuple[Tensor, ...]:
        """The outputs, given what the backbone made of the image."""
        logits = self.head(torch.cat([state, features], dim=1))
        path, score, *rest = torch.split(logits, self._widths, dim=1)
        path, score = torch.tanh(path), self.score_activation(score)
        if self._corridor:
            least, most = self._corridor.least_doubt, self._corridor.most_doubt
            clearance, doubt = map(torch.sigmoid, rest)
            return path, score[:, 0], torch.cat([clearance, doubt * (most - least) + least], dim=1)
        if self._score_is_separate_output:
            return path, score[:, 0]
        return torch.cat([path, score], dim=1)

    def folded(self, half_backbone: bool = False) -> "PolicyNetwork":
        """A copy with each batch normalisation merged into the convolution before it."""
        network = copy.deepcopy(self)
        for parent in list(network.backbone.modules()):
            for (name, layer), (norm_name, norm) in itertools.pairwise(
                list(parent.named_children())
            ):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    setattr(parent, name, fuse_conv_bn_eval(layer, norm))
                    setattr(parent, norm_name, nn.Identity())
        if half_backbone:
            network.backbone.half()
            network._half_backbone = True
        return network


def network_runner(network: PolicyNetwork, spec: YopoSpec, device: str = "cpu") -> TorchRunner:
    inputs = [
        TensorSpec(name, shape, np.dtype(np.float32)) for name, shape in spec.input_shapes.items()
    ]
    return TorchRunner(network, inputs, list(spec.output_shapes), device)
