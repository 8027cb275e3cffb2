"""Pairs of images with dense truth, for geometry pre-training."""
