"""The published datasets of videos: how each one's folder is read, and its datamodules."""
