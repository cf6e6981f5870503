"""The worker. `service.py` runs its jobs side by side, and each job has a file."""
