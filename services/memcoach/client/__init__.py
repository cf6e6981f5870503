"""The SDK. `memcoach/__init__.py` says which of its names are public."""
