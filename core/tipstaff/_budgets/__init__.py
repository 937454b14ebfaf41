"""Budgets: what a call would cost, whether that fits, and what it adds to the ledger."""
