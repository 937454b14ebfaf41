import pytest

from tipstaff import Governor, PolicyError

WRONG = [
    ("rules:\n  - allow: a\n  - deney: b\n", "3: unknown key 'deney'; did you mean 'deny'?"),
    ("Tier: autonomous\n", "1: unknown key 'Tier'; did you mean 'tier'?"),
    ("\ntier: supervized\n", "2: unknown tier 'supervized'; did you mean 'supervised'?"),
    ("agents:\n  bot:\n    tier: free\n", "3: unknown tier 'free'; expected restricted, supervised, autonomous"),
    ("tiers:\n  restriced: {overrides: {a: allow}}\n", "2: unknown tier 'restriced'; did you mean 'restricted'?"),
    ("mode: observ\n", "1: 'mode' must be 'enforce' or 'observe', not 'observ'; did you mean 'observe'?"),
    ("auto_approve: yes\n", "1: 'auto_approve' needs true or false, not 'yes'"),
    ("version: 2\n", "1: this Tipstaff reads `version: 1`, not 2"),
    ("tier: autonomous\nrules: []\ntier: restricted\n", "3: the key 'tier' is written twice, first on line 1"),
    ("rules:\n  - allow: a\n    deny: b\n", "2: a rule needs exactly one of allow, ask and deny"),
    ("rules:\n  - deny:\n", "2: a rule needs exactly one of allow, ask and deny"),
    ("rules:\n  - allow: a\n  - when: {x: 1}\n", "3: a rule needs exactly one of allow, ask and deny"),
    ("rules:\n  - allow: a\n    when:\n", "3: 'when' needs a mapping of keys to values, not an empty value"),
    ("rules:\n  - allow: a\n    agents:\n", "2: 'agents' is empty"),
    ("rules:\n  - deny: a, b\n", "2: 'a, b' is not a tool name or Tool(specifier); write several as a list"),
    ("rules:\n  - deny:\n    - a\n    - Bash(git\n", "4: 'Bash(git' is not a tool name"),
    ("rules:\n  - deny: git push\n", "2: the tool name 'git push' holds a space"),
    ("rules:\n  - deny: delete_.*\n", "2: the tool name 'delete_.*' looks like a regex"),
    ("rules:\n  - deny: a|b\n", "2: the tool name 'a|b' looks like a regex"),
    ("rules:\n  - deny: a\n    when: {x: {gt: 5, lte: 5}}\n", "3: in the test of 'x': no number is within these bounds"),
    ("rules:\n  - deny: a\n    when: {x: '> 100'}\n", "3: in the test of 'x': '> 100' would be compared as text"),
    ("rules:\n  - deny: a\n    when: {x: {gt: 1,000}}\n", "unknown test '000'; write a number without commas"),
    ("rules:\n  - deny: a\n    when: {x: {gt: 10, lt: 5}}\n", "3: in the test of 'x': no number is within these bounds"),
    ("rules:\n  - deny: a\n    when: {x: {glob: [a, 5]}}\n", "3: in the test of 'x': 'glob' needs text"),
    ("rules:\n  - deny: a\n    when: {x: {glob: ''}}\n", "3: in the test of 'x': 'glob' needs text"),
    ("rules:\n  - deny: a\n    when: {x: {eq: [a]}}\n", "3: in the test of 'x': a value to compare with must be"),
    ("rules:\n  - deny: a\n    when: {x: {total: 5}}\n", "unknown test 'total'; test a nested argument with a dotted name"),
    ("rules:\n  - deny: a\n    when: {x: {not: {eq: 1, optional: true}}}\n", "put it beside 'not'"),
    ("rules:\n  - deny: a\n    when: {x: {not: {path: ./a, glob: b}}}\n", "'not' cannot hold tests that read"),
    ("rules:\n  - deny: Bash()\n", "2: 'Bash()' has an empty specifier"),
    ("rules:\n  - deny: WebFetch(domain:a b)\n", "2: in 'WebFetch(domain:a b)'"),
    ("rules:\n  - deny: a\n    when:\n      x: 1\n      y: {gtt: 1}\n", "5: in the test of 'y': unknown test 'gtt'; did you mean 'gt'?"),
    ("rules:\n  - deny: a\n    when: {x: {gt: many}}\n", "3: in the test of 'x': 'gt' needs a number, not 'many'"),
    ("rules:\n  - deny: a\n    when: {x: {regex: '(?=a)'}}\n", "3: in the test of 'x': '(?=a)' is not an RE2 pattern"),
    ("rules:\n  - deny: a\n    when: {x: {sql: reed}}\n", "did you mean 'read'?"),
    ("rules:\n  - deny: a\n    when: {x: []}\n", "3: in the test of 'x': 'in' has an empty list"),
    ("rules:\n  - deny: a\n    when: {x: }\n", "3: in the test of 'x': a value to compare with must be"),
    ("rules:\n  - deny: a\n    when: {x: {optional: true}}\n", "3: in the test of 'x': a test needs one of"),
    ("rules:\n  - deny: a\n    context: {x: {eq: 1, optional: yes}}\n", "3: in the test of 'x': 'optional' needs true or false"),
    ("rules:\n  - deny: a\n    when: {x: {gt: 1}}\n    examples:\n      matches: [{x: 1}]\n", "5: the rule does not match this example"),
    ("rules:\n  - allow: Bash(git *)\n    examples:\n      misses:\n      - {command: ls}\n      - {command: git push}\n", "6: the rule matches this example"),
    ("rules:\n  - deny: *\n", "2: not valid YAML"),
    ("rules:\n  - deny: *_file\n", "2: unknown alias *_file; put quotes round a value that starts with *"),
    ("rules:\n\t- deny: a\n", "indent with spaces, not tabs"),
    ("rules: [a\ntier: x\n", "1: not valid YAML"),
    ("rules: !!python/object/apply:print [1]\n", "1: unknown tag"),
    ("tier: autonomous\n---\nrules: []\n", "3: a second YAML document starts here"),
    ("- allow: a\n", "1: the file needs a mapping of keys to values, not a list"),
    ("rules:\n  allow: a\n", "1: 'rules' needs a list, not a mapping"),
    ("agents: {bot: {skills: [reveiw]}}\nskills: {review: {}}\n", "1: unknown skill 'reveiw'; did you mean 'review'?"),
    ("agents:\n  bot-*: {}\n", "2: an agent has its exact name"),
    ("skills:\n  review: ./nowhere\n", "2: the skill 'review' has no file nowhere/SKILL.md"),
    ("plugins:\n  crm:\n    allowed_tools:\n", "2: 'allowed_tools' is empty; write [] for no tools"),
    ("spin: {repeats: 20}\n", "1: 20 repeats never fit in a window of 10"),
    ("denial_limit: 0\n", "1: 'denial_limit' should be greater than or equal to 1, not 0"),
    ("approvals:\n  via: [slack]\n", "2: 'via' must be 'framework', 'terminal' or 'queue', not 'slack'"),
    ("\ntrusted_values: ['*']\n", "2: "),
    ("providers:\n  disable: [org]\n", "2: the provider 'org' is built in"),
    ("providers:\n  require: [freeze]\n", "2: the provider 'freeze' is not installed"),
    ('"\\e[2J": 1\n', "1: unknown key '\\x1b[2J'"),
]  # fmt: skip


def error_for(content, app):
    (app / "tipstaff.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(PolicyError) as caught:
        Governor.from_file("tipstaff.yaml")
    assert str(caught.value).isprintable()
    return str(caught.value)


@pytest.mark.parametrize(("text", "expected"), WRONG, ids=[row[1][:50] for row in WRONG])
def test_a_wrong_policy_gives_one_line_with_its_place(text, expected, app):
    message = error_for(text, app)
    assert message.startswith("tipstaff.yaml:" + (expected if expected[0].isdigit() else ""))
    assert expected in message


def test_data_has_a_key_path_for_its_place():
    with pytest.raises(
        PolicyError, match=r"^policy\.rules\[1\]\.deney: unknown key 'deney'; did you mean 'deny'"
    ):
        Governor.from_dict({"rules": [{"allow": "a"}, {"deney": "b"}]})


def test_a_missing_or_undecodable_file_is_named(app):
    with pytest.raises(PolicyError, match=r"^nowhere\.yaml: cannot be read: No such file"):
        Governor.from_file("nowhere.yaml")
    assert error_for("\n# café\n".encode("latin-1"), app).startswith("tipstaff.yaml:2: ")
    assert "UTF-8" in error_for("# café\n".encode("latin-1"), app)


def test_each_limit_is_named(app):
    bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
        f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
    )
    assert "limit of 10 MB once its aliases are expanded" in error_for(bomb, app)
    assert "limit of 10 MB" in error_for("#" * (10 * 2**20 + 1), app)
    assert "limit of 64 levels" in error_for("rules: " + "[" * 100_000, app)
    chain = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
    assert "limit of 64 levels once its aliases are expanded" in error_for(chain, app)
    names = ", ".join(f"t{n}" for n in range(30_000))
    assert "limit of 50,000 rules" in error_for(f"rules: [{{allow: &all [{names}]}}, {{deny: *all}}]", app)
    circle = {}
    circle["rules"] = [circle]
    with pytest.raises(PolicyError, match="limit of 64 levels"):
        Governor.from_dict(circle)
