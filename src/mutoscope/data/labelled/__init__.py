"""Videos with a class each, for fine-tuning and for the probe."""
