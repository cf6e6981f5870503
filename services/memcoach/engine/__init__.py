"""Drives the core and does its I/O, for workers and the embedded coach alike."""
