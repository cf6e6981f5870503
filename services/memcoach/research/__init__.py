"""Measures and trains coaches. None of it is on a step's path."""
