"""Tipstaff for Microsoft Agent Framework."""
