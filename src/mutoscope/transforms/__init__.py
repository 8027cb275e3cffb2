"""Batched augmentation, with its own random values for each sample."""
