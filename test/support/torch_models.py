"""Small PyTorch models for `policy-trt export`, each its own factory."""

import torch
from torch import nn


class PoseTransformer(nn.Module):
    """Classifies a sequence of 54 points in the plane, of any length."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Linear(108, 16)
        self.encoder = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
        self.head = nn.Linear(16, 5)

    def forward(self, points):
        return self.head(self.encoder(self.embed(points.flatten(2))).mean(1))


class Captioned(nn.Module):
    """Like a library's model: optional parameters, an integer input, a dict of results."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(9, 4)
        self.convolution = nn.Conv2d(3, 4, 3)
        self.dropout = nn.Dropout()

    def forward(self, image, labels=None, tokens=None):
        scores = self.dropout(self.convolution(image)).mean((2, 3)) + self.words(tokens).mean(1)
        return {"scores": scores, "loss": labels, "best": scores.argmax(1)}


class FixesItsBatch(nn.Module):
    def forward(self, x):
        return x.reshape(int(x.shape[0]), -1) * 2


class BranchesOnSize(nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[0] < 5 else x * 3


class Logarithm(nn.Module):
    def forward(self, x):
        return x.log()


class TakesADict(nn.Module):
    def forward(self, seen):
        return seen["state"] - seen["ranges"].sum(1, keepdim=True)


class TakesATuple(nn.Module):
    def forward(self, seen):
        state, ranges = seen
        return state - ranges.sum(1, keepdim=True)


def recurrent():
    return nn.LSTM(4, 8, batch_first=True)


def newer_than_opset_17():
    return nn.Fold((4, 4), 2)


def convolution():
    return nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2))


def wrapped():
    return nn.ModuleDict({"net": convolution()})
