"""What travels on the bus: messages, subjects and their limits."""
