"""Expected verdicts in YAML files, for `tipstaff test` and for pytest."""

SUFFIXES = ("tipstaff.test.yaml", "tipstaff.test.yml")
