"""Joins the gates to the store and to the tool: one path for every call."""
