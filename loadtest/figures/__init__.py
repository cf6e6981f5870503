"""Measurements on recorded runs. `docs/measurements.md` gives their commands and results."""
