"""The coach itself, with no I/O and no clock. Start at `review.py`."""
