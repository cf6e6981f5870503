"""What a tool call does, how it ended, and whether to warn of it."""
