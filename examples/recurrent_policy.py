"""Wrapping a recurrent policy, so that its tensors have the names in docs/custom-policies.md.

policy-trt convert examples/recurrent_policy.py:Flyable --weights trained.pth \
    --config examples/recurrent_policy.yaml -o my_policy
"""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """Stands for your network as it was trained: scaled numbers in, a scaled swerve out."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(1, 4, 3, 2), nn.ReLU(), nn.Flatten())
        self.gru = nn.GRUCell(4 * 4 * 7 + 6, 16)
        self.head = nn.Linear(16, 3)

    def step(self, image: Tensor, state: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.gru(torch.cat([self.encoder(image), state], dim=1), hidden)
        return torch.tanh(self.head(hidden)), hidden


class Flyable(Network):
    """Does what the training environment did around the network.

    As a subclass it has the network's own keys, so --weights reads the checkpoint as it is.
    """

    def forward(
        self,
        depth: Tensor,
        velocity_level: Tensor,
        goal_level: Tensor,
        speed: Tensor,
        memory: Tensor,
    ) -> dict[str, Tensor]:
        nearness = functional.max_pool2d(1 / depth.clamp(min=1), 4)
        direction = functional.normalize(goal_level)
        state = torch.cat([velocity_level / speed, direction], dim=1)
        swerve, next_memory = self.step(nearness, state, memory)
        return {
            "command_velocity_level": speed * (direction + 0.3 * swerve),
            "next_memory": next_memory,
        }
