"""Rules: which tools they name, what they test, and how they are looked up."""
