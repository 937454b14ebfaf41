"""The policy file, the skills that it names and the machine's overlay: validated and compiled once."""
