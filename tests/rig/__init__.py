"""Real servers on free ports and a loopback model server, for tests, benchmarks and load."""
