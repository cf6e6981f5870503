"""What the worker and the gateway both need to run as a service."""
