"""Policies as reinforcement learners write them. Each is its own factory."""

import torch
from torch import nn


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.look, self.head = nn.Conv2d(1, 2, 3), nn.Linear(12, 3)

    def features(self, depth):
        return self.look(depth / 10)[..., :2, :3].flatten(1)

    def action(self, features):
        return self.head(features)

    def forward(self, depth):
        return {"command_velocity_body": self.action(self.features(depth))}


class Distribution(Plain):
    def action(self, features):
        return torch.distributions.Normal(self.head(features), torch.ones(3)).mean


class Chunked(Plain):
    def action(self, features):
        mean, spread, *_ = features.chunk(4, dim=-1)
        return mean * spread.sigmoid()


class Cell(Plain):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(12, 12)

    def action(self, features):
        return self.head(self.cell(features, features.tanh()))


class Pooled(Plain):
    def features(self, depth):
        # The image's sides are no multiples of these.
        return nn.functional.adaptive_avg_pool2d(self.look(depth / 10), (2, 3)).flatten(1)


class Normed(Plain):
    def action(self, features):
        return self.head(nn.functional.rms_norm(features, (12,)))


class Remembers(Plain):
    last = None

    def action(self, features):
        self.last = features if self.last is None else (self.last + features) / 2
        return self.head(self.last)


class Samples(Plain):
    def action(self, features):
        return torch.distributions.Normal(self.head(features), torch.ones(3)).sample()


class Branches(Plain):
    def action(self, features):
        return self.head(features) if features.sum() > 0 else -self.head(features)


class NamesAGpu(Plain):
    def action(self, features):
        return self.head(features) + torch.zeros(3, device="cuda")
