"""Load and fault drivers.

`docs/running/performance.md` and `docs/running/guarantees.md` give their results.
"""
