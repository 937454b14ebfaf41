"""Finds what a policy says and does not mean."""
