"""Metrics that work alone, in anyone's project."""

from mutoscope.hub import WeightsUnavailable
from mutoscope.metrics.end_point import EndPointError
from mutoscope.metrics.features import FeatureNetwork
from mutoscope.metrics.frechet import FrechetVideoDistance
from mutoscope.metrics.i3d_weights import load_i3d
from mutoscope.metrics.inception import VideoInceptionScore
from mutoscope.metrics.leave_one_out import LeaveOneOutSVM

__all__ = [
    "EndPointError",
    "FeatureNetwork",
    "FrechetVideoDistance",
    "LeaveOneOutSVM",
    "VideoInceptionScore",
    "WeightsUnavailable",
    "load_i3d",
]
