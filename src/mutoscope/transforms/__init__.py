"""Batched augmentation, with one random draw a sample."""
