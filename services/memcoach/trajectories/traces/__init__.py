"""Runs kept as traces. `otlp` and `langfuse` read spans, and `spans` puts them together as runs."""
