"""Layers that give what torch's own give, sooner. Each has its plain equivalent in a test."""
