"""Presets, run folders and callbacks."""
