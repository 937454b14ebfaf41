"""Checks a policy before it ships: lint, test, suggest, replay and diff. None of them runs a tool."""
