"""Measurements on recorded runs.

`docs/judging/measurements.md` gives their commands and results.
"""
