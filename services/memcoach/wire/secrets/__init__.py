"""Masks keys, tokens and passwords. `masker.py` is the place to start reading."""

from memcoach.wire.secrets.masker import Masker
from memcoach.wire.secrets.values import MASK

__all__ = ["MASK", "Masker"]
