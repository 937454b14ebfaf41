"""`if` and `unless`. Only a policy that has one imports this.

The library takes a variable whole, cuts text at a NUL and has no value for doubt. So it is handed no data:
each use of `args`, `context` or `seen` is rewritten into a call that reads just that value, or fails.
"""
