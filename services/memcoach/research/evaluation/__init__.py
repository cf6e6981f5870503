"""Compares policies and models on recorded runs. Only statistics and report need the extra."""
