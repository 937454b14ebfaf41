"""Names that are no identifiers, in a policy file and in a bundle."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.org import Org, step
from tipstaff import Governor, PolicyError
from tipstaff._base.names import NamePattern, entry_for, split_entry
from tipstaff._org.document import OrgDocument

NAMES = ["Search the web", "Web Search", "Get weather (beta)", "add, remove", "a|b", "$price", 'say "hi"']
NAMES += ["2*2", "mcp__shop", "mcp__shop__Find an order", "x_. y", " padded ", "Поиск в сети", "100%20 off"]
FIRST_RELEASE = re.compile(r"(?!.*(?:^|_)\.[*+])([^(),\s|^$\\]+)(?:\(.+\))?", re.S)
"""The entries that an agent of the first release can read. One other makes it discard the bundle."""


def document(*rows):
    return OrgDocument.model_validate(
        {"org": "acme", "serial": 1, "expires": "2999-01-01", "tool_denies": [*rows]}
    )


def test_a_policy_file_denies_a_phrase_as_written_and_any_name_in_quotes(app):
    (app / "tipstaff.yaml").write_text(
        "tier: autonomous\nrules:\n  - deny: Search the web\n  - deny: ['\"Get weather (beta)\"', '\"2*2\"']\n"
    )
    governor = Governor.from_file(app / "tipstaff.yaml", state="memory")
    assert {step(governor, tool) for tool in ("search the WEB", "Get weather (beta)", "2*2")} == {"deny"}
    assert {step(governor, tool) for tool in ("Search", "Search all the web", "Get weather", "22")} == {"ran"}


@pytest.mark.parametrize(
    "slip",
    [
        "read_file write_file",
        "Read Write",
        "Bash git push",
        "git push",
        "Read read_file",
        "Get weather (beta)",
        '"a" "b"',
    ],
)
def test_several_names_in_one_entry_are_still_an_error_that_shows_the_quotes(slip):
    with pytest.raises(PolicyError, match=r"holds a space; write a list.*keep it in quotes: '\""):
        Governor.from_dict({"rules": [{"deny": slip}]})


@pytest.mark.parametrize("name", NAMES)
def test_an_org_denies_and_allows_just_that_tool(app, name):
    org = Org(app / "org")
    rows = [{"tool": entry_for(name), "action": "deny"}]
    org.publish(tool_denies=rows)
    policy = {"tier": "autonomous", "global_deny_tools": [entry_for(name)], "org": org.section()}
    governor = Governor.from_dict(policy)
    neighbour = re.sub(r"\W", "__x", name) + ("__x" if name.isidentifier() else "")
    assert [step(governor, name), step(governor, neighbour)] == ["org_deny", "ran"]
    org.publish(tool_denies=[rows[0] | {"action": "allow"}])
    assert step(governor, name) == "ran"


@given(st.sampled_from(NAMES) | st.text(min_size=1), st.sampled_from(["deny", "ask", "allow"]))
def test_the_first_release_reads_every_bundle_and_obeys_its_limits(name, action):
    written = document({"tool": entry_for(name), "action": action})
    signed = json.loads(json.dumps(written.plain()))
    entries = [FIRST_RELEASE.fullmatch(row["tool"]) for row in signed["tool_denies"]]
    assert all(entries)
    patterns = [NamePattern(entry[1]) for entry in entries]
    if action == "allow":
        assert [pattern.prefix for pattern in patterns] == [None]
    else:
        assert patterns[0].matches(name.casefold())
    assert OrgDocument.model_validate(signed) == written
    assert NamePattern(split_entry(written.tool_denies[0].tool)[0]).text == name


def test_a_glob_like_the_stand_in_and_a_specifier_survive_the_bundle():
    tools = ["Search*the*web", "Search the web", '"Search the web"(domain:a.example)']
    written = document(*({"tool": tool, "action": "deny"} for tool in tools))
    assert [row.tool for row in OrgDocument.model_validate(written.plain()).tool_denies] == tools
