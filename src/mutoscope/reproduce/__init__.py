"""The papers' tables, from the datasets at hand."""
