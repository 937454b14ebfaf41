"""The first gate: the ladder and its steps."""
