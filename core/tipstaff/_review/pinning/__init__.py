"""Writes `tipstaff.lock`, and shows how a server differs from it."""
