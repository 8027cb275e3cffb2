"""Metrics that work alone, in any project."""
