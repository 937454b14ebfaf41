- id: tipstaff-lint
  name: tipstaff lint
  description: Find rules in a Tipstaff policy that never fire or that give away too much.
  entry: tipstaff lint
  language: python
  files: (^|/)(tipstaff\.ya?ml|SKILL\.md)$
  pass_filenames: false
- id: tipstaff-test
  name: tipstaff test
  description: Check a Tipstaff policy against its expected verdicts.
  entry: tipstaff test
  language: python
  files: (tipstaff(\.test)?\.ya?ml|(^|/)SKILL\.md)$
  pass_filenames: false
