"""The organisation's signed policy: its format, its keys, and how it reaches a running agent."""
