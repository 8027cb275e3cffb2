"""Datamodules, dataset indexes and the frame cache."""
