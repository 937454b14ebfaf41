"""Tipstaff for the OpenAI Agents SDK."""
