"""The actor of a Stable-Baselines3 PPO or A2C agent with the default MlpPolicy, as a plain module.

    policy-trt export examples/sb3_actor.py:Actor --weights ppo.zip --shape 1x6 -o actor.onnx

The layers have the names that they have in the zip file, so its critic is left out. Set the two
sizes to your agent's. If it was trained behind VecNormalize, use NormalisedActor, and keep
vecnormalize.pkl beside the zip file.
"""

import torch
from torch import nn

OBSERVATIONS, ACTIONS = 6, 3


class Actor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = nn.Linear(OBSERVATIONS, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()
        self.mlp_extractor = nn.ModuleDict({"policy_net": nn.Sequential(*layers)})
        self.action_net = nn.Linear(64, ACTIONS)

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        # `predict` clips an action to the bounds of its space too.
        return self.action_net(self.mlp_extractor["policy_net"](observation)).clamp(-1, 1)


class NormalisedActor(Actor):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(OBSERVATIONS))
        self.register_buffer("var", torch.ones(OBSERVATIONS))

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        scaled = (observation - self.mean) / torch.sqrt(self.var + 1e-8)
        return super().forward(scaled.clamp(-10, 10))
