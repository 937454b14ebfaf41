"""The crossover rule, and what it remembers of a session."""
