"""Moves steps from the stream into the store, in order, and again after a loss."""
