"""Adapters for the agents that people already run. A host is imported only by its own adapter.

Only what an adapter lists in `__all__` is public. The modules that have none may change.
"""
