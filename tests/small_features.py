"""A quick stand-in for I3D."""

import torch
from torch import nn
from torch.nn import functional as F

from mutoscope.metrics.i3d import I3D_NAME, FeatureNetwork

WIDTH = 12


class SmallFeatures(nn.Module):
    """Each colour's mean over the top and the bottom of each half of a clip. It counts the clips that it sees."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(10.0))
        self.seen = 0

    def forward(self, clips):
        self.seen += len(clips)
        return self.gain * F.adaptive_avg_pool3d(clips.transpose(1, 2).contiguous(), (2, 2, 1)).flatten(1)


def use_small_features(monkeypatch):
    """Make everything that would load I3D get a `SmallFeatures` under I3D's name, and return that module."""
    module = SmallFeatures()
    monkeypatch.setattr("mutoscope.metrics.i3d.load_i3d", lambda weights=None: FeatureNetwork(module, I3D_NAME))
    return module
