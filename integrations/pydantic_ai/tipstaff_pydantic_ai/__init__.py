"""Tipstaff for Pydantic AI."""
