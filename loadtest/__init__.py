"""Load and fault drivers. `docs/performance.md` and `docs/guarantees.md` give their results."""
