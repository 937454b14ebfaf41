"""Reasons about every call that a rule could meet.

`conditions` turns rules into formulas, `search` looks for a call that satisfies one, and `theory` says
which tests cannot hold of one value. Each may fail to see that a formula is impossible. None may call one
impossible that some call satisfies.
"""
