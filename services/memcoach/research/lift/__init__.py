"""Whether coaching helped: in a live experiment, and in two runs of a benchmark."""
