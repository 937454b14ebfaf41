"""The third gate: it stops a call that keeps returning the same result."""
