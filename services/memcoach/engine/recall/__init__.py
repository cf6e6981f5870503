"""Searches a session's whole trajectory."""
