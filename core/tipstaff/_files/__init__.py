"""Reads and watches the files that people write."""
