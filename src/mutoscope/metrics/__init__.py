"""Metrics that work alone, in anyone's project."""

from mutoscope.metrics.end_point import EndPointError
from mutoscope.metrics.features import FeatureNetwork
from mutoscope.metrics.frechet import FrechetVideoDistance
from mutoscope.metrics.i3d_weights import WeightsUnavailable, load_i3d
from mutoscope.metrics.inception import VideoInceptionScore

__all__ = [
    "EndPointError",
    "FeatureNetwork",
    "FrechetVideoDistance",
    "VideoInceptionScore",
    "WeightsUnavailable",
    "load_i3d",
]
