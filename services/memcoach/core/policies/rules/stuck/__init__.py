"""The ways in which an agent gets stuck, one to a file. Each keeps its own part of the memory."""
