"""Trains an open model as the coach. Export and the rewards need no PyTorch."""
