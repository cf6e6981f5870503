"""Compares policies and models on recorded runs. Scoring and the report need the `eval` extra."""
