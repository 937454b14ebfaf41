import json
from pathlib import Path

import pytest

from tests.support.org import signed_org, step
from tipstaff import Governor
from tipstaff._cli import main

SOURCE = """\
org: acme
serial: 7
expires: 2999-01-01T00:00:00Z
paused: [rogue-bot]
tool_denies:
  - {tool: "wipe_*", action: Deny, when: {env: "NO"}}
"""
SIGN = "sign org.yaml --key keys/org.key --out org.bundle"
VERIFY = "verify org.bundle --key keys/org.pub"


@pytest.fixture
def org_command(app, capsys):
    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(["org", *line.split()])
        return ended.value.code, "".join(capsys.readouterr())

    run("keygen keys")
    Path("org.yaml").write_text(SOURCE)
    return run


def test_a_signed_file_governs_an_agent(org_command):
    assert org_command(SIGN) == (
        0,
        "Signed org.bundle: org acme, serial 7, 1 rule, expires 2999-01-01T00:00:00Z.\n",
    )
    section = {"id": "acme", "bundle": "org.bundle", "public_key": "keys/org.pub"}
    governor = Governor.from_dict({"tier": "autonomous", "org": section})
    assert [step(governor, "wipe_disk", {"env": env}) for env in ("NO", "SE")] == ["org_deny", "ran"]


def test_keygen_keeps_the_key_private_and_never_overwrites_it(org_command):
    key = Path("keys/org.key")
    before = key.read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600
    code, said = org_command("keygen keys")
    assert (code, "already exists" in said, key.read_bytes()) == (2, True, before)


def test_sign_never_overwrites_the_key(org_command):
    assert org_command("sign org.yaml --key keys/org.key --out keys/org.key")[0] == 2
    assert org_command(SIGN)[0] == 0


def test_verify_tells_good_from_bad_by_its_exit_code(org_command):
    org_command(SIGN)
    org_command("keygen other")
    code, said = org_command(f"{VERIFY} --json")
    assert (code, json.loads(said)["serial"]) == (0, 7)
    assert org_command(f"{VERIFY} --org globex")[0] == 1
    assert org_command("verify org.bundle --key other/org.pub")[0] == 1
    assert org_command("verify absent.bundle --key keys/org.pub")[0] == 2
    org_command(f"{SIGN} --key other/org.key")
    assert org_command("verify org.bundle --key other/org.pub")[0] == 0


def test_an_expired_bundle_is_signed_with_a_warning_and_fails_to_verify(org_command):
    Path("org.yaml").write_text(SOURCE.replace("2999", "2020"))
    assert "warning: this bundle expired" in org_command(SIGN)[1]
    assert org_command(VERIFY) == (1, "org.bundle: the bundle expired at 2020-01-01T00:00:00Z\n")


def test_sign_warns_of_a_serial_that_was_not_raised(org_command):
    org_command(SIGN)
    Path("org.yaml").write_text(SOURCE.replace("rogue-bot", ""))
    assert "raise `serial`" in org_command(SIGN)[1]


def test_what_show_prints_signs_to_the_same_bundle(org_command):
    Path("org.yaml").write_text(
        SOURCE + '  - {tool: a, action: ask, when: {code: "1e3"}, reason: "caf\\u00e9\\e[2J"}\n'
    )
    org_command(SIGN)
    first = Path("org.bundle").read_text()
    _, shown = org_command("show org.bundle")
    assert "\x1b" not in shown
    Path("org.yaml").write_text(shown)
    org_command(SIGN)
    assert Path("org.bundle").read_text() == first


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  - {tool: a, action: block}", "org.yaml:7: 'action' must be 'allow', 'ask' or 'deny'"),
        ('  - {tool: "a*", action: allow}', "org.yaml:7: an org allow names one tool"),
        ("  - {tool: mcp__github, action: allow}", "org.yaml:7: an org allow names one tool"),
        ("  - {tool: Bash(ls), action: allow}", "org.yaml:7: an org allow covers every argument"),
        ("  - {tool: a, action: allow, when: {x: 1}}", "org.yaml:7: an org allow covers every argument"),
        ("  - {tool: a, action: deny, scope: agent}", "org.yaml:7: scope 'agent' needs a scopeId"),
        ('  - {tool: a, action: deny, scope: agent, scopeId: "b*"}', "org.yaml:7: scopeId names one agent"),
        ("  - {tool: a, action: allow, scopeId: bot}", "has scopeId 'bot' but covers the whole org"),
        ("  - {tool: a, action: deny, when: {x: {gtt: 1}}}", "org.yaml:7: in the test of 'x'"),
        ("forbid: [observing]", "did you mean 'observe'?"),
        ("on_expire: keep_denies", "org.yaml:7: unknown key 'on_expire'; did you mean 'on_expiry'?"),
    ],
)
def test_a_rule_that_would_mislead_is_not_signed(org_command, line, message):
    Path("org.yaml").write_text(f"{SOURCE}{line}\n")
    code, said = org_command(SIGN)
    assert (code, Path("org.bundle").exists()) == (2, False)
    assert message in said


@pytest.mark.parametrize(
    "written", ["2999-01-01", "2999-01-01 00:00", "2999-01-01T02:00:00+02:00", "2999-01-01t00:00:00z"]
)
def test_an_expiry_is_read_as_people_write_it(org_command, written):
    Path("org.yaml").write_text(SOURCE.replace("2999-01-01T00:00:00Z", written))
    assert "expires 2999-01-01T00:00:00Z" in org_command(SIGN)[1]


@pytest.mark.parametrize("entry", ["refund(amount > 100)", "deploy(env=prod)", "read_file(size>=5)"])
def test_a_specifier_that_compares_is_not_signed_but_a_signed_one_still_opens(org_command, app, entry):
    Path("org.yaml").write_text(f"{SOURCE}  - {{tool: {entry}, action: deny}}\n")
    code, said = org_command(SIGN)
    assert (code, Path("org.bundle").exists()) == (2, False)
    assert "org.yaml:7: a specifier compares no argument" in said
    section = signed_org(app / "earlier", {"tool_denies": [{"tool": entry, "action": "deny"}]})
    assert step(Governor.from_dict({"tier": "autonomous", "org": section}), "other") == "ran"


def test_a_specifier_that_needs_an_agents_own_profile_is_signed_with_a_warning(org_command):
    rows = ["Bash(CI=1)", "WebFetch(domain: a.example)", "runner(rm *)", "Search the web"]
    Path("org.yaml").write_text(SOURCE + "".join(f'  - {{tool: "{row}", action: deny}}\n' for row in rows))
    code, said = org_command(SIGN)
    assert (code, said.count("warning"), "5 rules" in said) == (0, 1, True)
    assert "org.yaml:9: (rm *) tests nothing that is known of runner" in said
    assert '"Search the web"' in org_command("show org.bundle")[1]
