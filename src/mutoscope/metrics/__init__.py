"""Metrics that work alone, in anyone's project."""

lazy from mutoscope.metrics.copied import CopiedShare
lazy from mutoscope.metrics.end_point import EndPointError
lazy from mutoscope.metrics.frechet import FrechetVideoDistance
lazy from mutoscope.metrics.i3d import FeatureNetwork, load_i3d
lazy from mutoscope.metrics.inception import VideoInceptionScore
lazy from mutoscope.metrics.kernel import KernelVideoDistance
lazy from mutoscope.metrics.neighbours import VideoCoverage, VideoDensity, VideoPrecision, VideoRecall
lazy from mutoscope.metrics.svm import LeaveOneOutSVM
lazy from mutoscope.storage.hub import WeightsUnavailable
