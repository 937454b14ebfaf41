"""What `diff`, `lint`, `suggest`, `explain`, `test` and `replay` make of an allow by effect."""

import re
import warnings
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.cli_run import tipstaff
from tests.support.review import record, rules, write
from tipstaff import Governor, PolicyError, PolicyWarning
from tipstaff._files.yaml import parse_document
from tipstaff.integration import ToolGate


@pytest.fixture(autouse=True)
def project(app):
    for name in (
        "src/a.py",
        "src/b.py",
        "src/deep/c.py",
        "docs/a.md",
        "docs/b.md",
        "hr/pay.txt",
        ".git/HEAD",
    ):
        write(name, "")


def only(reads="", writes="", tools="'*'", more=""):
    return f"{{allow: {tools}, only: {{reads: [{reads}], writes: [{writes}]}}{more}}}"


def verdict(policy, tool, args):
    with warnings.catch_warnings(action="ignore"):
        return Governor.from_file(policy, state="memory").check(tool, args).verdict


# diff

SRC, DOCS = "./src/**", "./docs/**"
LABEL = "classification: {mode: audit, labels: {hr: {paths: ./hr/**, action: block}}}"
# In each pair the second is strictly the tighter.
TIGHTENINGS = {
    "added": (rules(only(SRC)), "{}"),
    "added with no paths": (rules(only()), "{}"),
    "added beside other tools": (
        rules(only(SRC), "allow: quote", "ask: pay"),
        rules("allow: quote", "ask: pay"),
    ),
    "reads": (rules(only("./**"), "allow: quote"), rules(only(SRC), "allow: quote")),
    "depth": (rules(only(SRC)), rules(only("./src/*"))),
    "writes": (rules(only("./**", f"{SRC}, {DOCS}")), rules(only("./**", SRC))),
    "read made write": (rules(only(writes=SRC)), rules(only(SRC))),
    "tools": (rules(only(SRC)), rules(only(SRC, tools="Read"))),
    "a declared tool": (
        rules(only(SRC, tools="load"), top="tools: {load: {reads: from}}"),
        "tools: {load: {reads: from}}",
    ),
    "an editor": (
        rules(only(writes=SRC, tools="str_replace_editor")),
        rules(only(SRC, tools="str_replace_editor")),
    ),
    "an editor that views": (rules(only(SRC, tools="str_replace_editor")), "{}"),
    "a server": (
        rules(only(SRC, tools="mcp__fs"), top="tools: {mcp__fs: {root: .}}"),
        "tools: {mcp__fs: {root: .}}",
    ),
    "dropped from its rule": (rules("allow: Bash"), rules(only(SRC, tools="Bash"))),
    "joined": (rules(only(SRC, DOCS)), rules(only(SRC), only(writes=DOCS))),
    "beside a pattern": (rules(only("./**"), "allow: Bash(make *)"), rules(only(SRC), "allow: Bash(make *)")),
    "a pattern beside it": (rules(only(SRC), "allow: Bash(make *)"), rules(only(SRC))),
    "context": (rules(only(SRC)), rules(only(SRC, more=", context: {role: dev}"))),
    "a deny beside it": (rules(only(SRC)), rules(only(SRC), "deny: Read(./src/deep/**)")),
    "under a restricted tier": (
        rules(only("./**"), top="tier: restricted"),
        rules(only(SRC), top="tier: restricted"),
    ),
    "a label that keeps git out": (
        rules(only("./**"), top="classification: {mode: audit}"),
        rules(only("./**"), top=LABEL),
    ),
}
SAFE = {"result": "equal or tighter", "widenings": [], "undecided": []}


def diff(old, new):
    return tipstaff("diff", write("old.yaml", old), write("new.yaml", new), "--json").json


@pytest.mark.parametrize("name", TIGHTENINGS)
def test_a_narrower_only_passes_and_a_wider_one_shows_a_call(name):
    loose, tight = TIGHTENINGS[name]
    assert diff(loose, tight) == SAFE
    back = diff(tight, loose)
    assert (back["result"], back["undecided"]) == ("looser", [])
    for shown in back["widenings"]:
        for side in ("old", "new"):
            assert verdict(f"{side}.yaml", shown["tool"], shown["args"]) == shown[side]["verdict"]


def test_another_spelling_of_an_only_passes_both_ways():
    one, other = rules(only(f"{SRC}, {DOCS}", SRC)), rules(only("docs/, ./docs/a.md", "src/**"))
    assert (diff(one, other), diff(other, one)) == (SAFE, SAFE)


def test_an_only_for_a_tool_that_is_not_known_is_not_called_harmless():
    assert diff("{}", rules(only(SRC, tools="load")))["result"] == "undecided"


def test_a_folder_that_may_be_searched_whole_is_a_widening():
    assert diff(rules(only("./**/*")), rules(only("./*/**")))["result"] != "equal or tighter"


PATTERNS = st.lists(st.sampled_from(["./**", SRC, DOCS, "./src/*", "./**/*.py", "./src/a.py"]), max_size=2)
TOOLS = st.sampled_from(["'*'", "Bash", "[Read, copy_file]"])
RULES = st.builds(only, PATTERNS.map(", ".join), PATTERNS.map(", ".join), TOOLS) | st.sampled_from(
    ["allow: Bash(make *)", "allow: Bash(cat *)", "allow: Read(./src/**)", "ask: Bash(cp *)"]
)
FILES = ["src/a.py", "src/deep/c.py", "docs/a.md", "src", "."]
CALLS = [
    *(("Read", {"file_path": path}) for path in FILES),
    *(("copy_file", {"source_path": a, "destination_path": b}) for a in FILES[:3] for b in FILES[:3]),
    *(
        ("Bash", {"command": line.format(path)})
        for path in FILES
        for line in ("grep -r x {}", "rm {}", "cp {} docs/n", "make && head {}", "cat docs/a.md; touch {}")
    ),
]


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(RULES, max_size=2), RULES, st.lists(RULES, max_size=1))
def test_no_loosening_is_called_harmless(shared, old, new):
    if diff(rules(*shared, old), rules(*shared, *new))["result"] == "equal or tighter":
        before, after = (Governor.from_file(f"{side}.yaml", state="memory") for side in ("old", "new"))
        assert [call for call in CALLS if after.check(*call) and not before.check(*call)] == []


# lint, and the warnings at load

SCHEMAS = {
    "Read": ["file_path"],
    "Write": ["file_path", "content"],
    "Bash": ["command"],
    "WebFetch": ["url"],
    "quote": ["amount"],
    "load_report": ["path"],
}


def checked(policy, names=SCHEMAS):
    """The warnings as the tools are governed, and then what `lint` finds."""
    with warnings.catch_warnings(record=True, action="always", category=PolicyWarning) as warned:
        governor = Governor.from_file(write("tipstaff.yaml", policy))
        for name in names:
            properties = {each: {"type": "string"} for each in SCHEMAS.get(name, ["path"])}
            ToolGate(governor, name, schema={"type": "object", "properties": properties})
    governor.close()
    found = tipstaff("lint", "--json").json["findings"]
    return [str(each.message) for each in warned], [f"{each['kind']}: {each['message']}" for each in found]


@pytest.mark.parametrize("names", [SCHEMAS, []])
def test_an_only_for_every_tool_is_no_blanket_allow_and_shadows_nothing(names):
    others = (
        "allow: [quote, Bash(make *), Bash(cat *), Write(./docs/**), Read(/srv/**)]",
        "ask: Bash(git push *)",
    )
    settings = "allow: Write(./src/.vscode/**)"
    warned, found = checked(rules(only("./**, /tmp/**", SRC), *others, settings), names)
    assert [each for each in (*warned, *found) if "/srv" not in each] == []


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (only(SRC, tools="[Read, WebFetch]"), "no call to WebFetch: it reaches the network"),
        (only(SRC, tools="quote"), "no call to quote: it is not known to be a file tool"),
        (only(SRC, tools="load_report"), r"inferred.*`load_report: \{reads: \[path\]\}`"),
        (only(SRC, tools="mcp__fs"), r"`mcp__fs: \{root: ./workspace\}`"),
        (only(writes="./.claude/**"), r"covers no write, since \.claude holds"),
        (only("./src"), r"nothing inside that folder; write \./src/\*\*"),
        (only("'!./hr/**'"), "excludes nothing"),
        (only("'https://a.example/**'"), "never covers the network"),
        (only("/src/**"), "starts at the top of the disk"),
        (only("'*.py'"), "only the policy's own folder"),
    ],
)
def test_what_cannot_work_is_a_warning_and_a_finding(rule, said):
    for texts in checked(rules(rule), [*SCHEMAS, *["mcp__fs__read_text_file"] * ("mcp__" in rule)]):
        assert [bool(re.search(said, text)) for text in texts] == [True], texts


@pytest.mark.parametrize("tool", ["load_report", "mcp__fs__read_text_file"])
def test_the_offered_line_makes_the_only_cover_its_tool(tool):
    warned, [finding] = checked(rules(only(SRC)), [tool, "quote"])
    assert (len(warned), verdict("tipstaff.yaml", tool, {"path": "src/a.py"})) == ("mcp__" in tool, "ask")
    line = re.search(r"`(\w+: \{.*?\})`", finding)[1].replace("./workspace", ".")
    assert checked(rules(only(SRC), top=f"tools: {{{line}}}"), [tool, "quote"]) == ([], [])
    assert verdict("tipstaff.yaml", tool, {"path": "src/a.py"}) == "allow"


@pytest.mark.parametrize(
    ("rule", "what"),
    [
        (only("/**"), "whole disk"),
        (only("/**/*"), "whole disk"),
        (only(writes="~/"), "home folder"),
        (only("~/../**"), "home folder"),
        (only(writes="/etc/**"), "system's own files"),
    ],
)
def test_a_pattern_that_is_far_too_wide_is_found(rule, what):
    [finding] = checked(rules(rule))[1]
    assert finding.startswith("gives-away") and finding.endswith(what)


@pytest.mark.parametrize("names", [SCHEMAS, []])
@pytest.mark.parametrize(
    "allow",
    [
        "allow: Read(./docs/**)",
        "{allow: Write, when: {file_path: {path: ./src/deep/*.py}}}",
        "allow: Bash(pwd)",
        "allow: Bash(> ./src/log)",
        only(DOCS, tools="Bash"),
        only("./**", SRC),
    ],
)
def test_an_allow_that_the_only_makes_needless_is_found(allow, names):
    [finding] = checked(rules(only("./**", SRC), allow), names)[1]
    assert re.fullmatch("pointless-allow: .* the `only` at tipstaff.yaml:3 covers its calls", finding)


@pytest.mark.parametrize("more", [", agents: bot", ", context: {role: dev}"])
def test_an_only_for_some_makes_nothing_needless(more):
    assert checked(rules(only("./**", more=more), "allow: Read(./docs/**)"), []) == ([], [])


def test_an_only_beside_a_blanket_allow_limits_nothing():
    [finding] = checked(rules(only(SRC, tools="Read"), "allow: Read"))[1]
    assert "limits nothing" in finding


def test_examples_are_checked_where_the_tool_is_named():
    examples = ", examples: {matches: [{command: cat src/a.py}], misses: [{command: rm src/a.py}]}"
    assert checked(rules(only(SRC, tools="Bash", more=examples))) == ([], [])
    for rule, said in (
        (only(DOCS, "", "Bash", examples), "does not match"),
        (only(SRC, more=examples), "spells"),
    ):
        with pytest.raises(PolicyError, match=said):
            Governor.from_file(write("tipstaff.yaml", rules(rule)))


# suggest


def commands(*lines):
    return [("Bash", {"command": line}) for line in lines]


WORK = [
    *(("Read", {"file_path": path}) for path in ("docs/a.md", "src/a.py")),
    ("Edit", {"file_path": "src/a.py", "old_string": "a", "new_string": "b"}),
    *commands(
        "cat docs/b.md", "head -3 src/b.py | wc -l", "sed -i s/a/b/ src/b.py", "pwd", "grep x docs/a.md"
    ),
    *commands("make test && tail src/a.py", "make test", "git status", "git status", "ls", "cat /etc/hosts"),
]


def suggested():
    return parse_document(tipstaff("suggest").out, "printed").data["rules"] or []


def test_one_only_stands_for_many_patterns_and_is_no_wider_than_the_calls():
    write("tipstaff.yaml", "{}")
    record(*WORK)
    assert suggested() == [
        {
            "allow": ["Bash", "Edit", "Read"],
            "only": {"reads": ["./docs/**/*.md"], "writes": ["./src/**/*.py"]},
        },
        {"allow": "Bash(make test)"},
        {"allow": "Bash(git status)"},
    ]
    removed = tipstaff("suggest", "--json").json["removed"]
    write("tipstaff.yaml", tipstaff("suggest").out)
    assert removed == tipstaff("replay", "--json").json["looser"] == len(WORK) - 2
    assert tipstaff("lint").code == 0
    for call in commands("cat hr/pay.txt", "rm docs/a.md", "touch a.py", "cat /etc/hosts"):
        assert verdict("tipstaff.yaml", *call) == "ask"


def test_only_a_search_of_the_whole_project_is_evidence_for_all_of_it():
    write("tipstaff.yaml", "{}")
    record(*WORK, *commands("grep -r x .", "grep -rn y ."))
    assert suggested()[0]["only"] == {"reads": ["./**"], "writes": ["./src/**/*.py"]}


@pytest.mark.parametrize("line", ["rm src/deep/c.py", "make test && rm src/deep/c.py"])
def test_a_suggested_only_covers_no_rejected_call(line):
    write("tipstaff.yaml", "denial_limit: null")
    record(*WORK)
    record(*commands(line), approve=False)
    write("tipstaff.yaml", tipstaff("suggest").out)
    assert verdict("tipstaff.yaml", "Bash", {"command": line}) == "ask"
    assert verdict("tipstaff.yaml", "Bash", {"command": "cat docs/b.md"}) == "allow"


# explain and test


@pytest.mark.parametrize(
    ("tool", "args", "why"),
    [
        ("Bash", '{"command": "cat src/a.py; rm docs/a.md"}', ["`rm`: it writes .*docs/a.md"]),
        ("Bash", '{"command": "make && sort --odd src/a.py"}', ["`sort`: .*--odd"]),
        ("Write", '{"file_path": "src/a.py"}', ["it writes .*src/a.py"]),
        ("mcp__fs__read_text_file", '{"path": "src/a.py"}', [".*`mcp__fs: {root: ./workspace}`"]),
        ("Bash", '{"command": "make && cat src/a.py"}', []),
    ],
)
def test_explain_says_why_an_only_did_not_cover_a_call(tool, args, why):
    write("tipstaff.yaml", rules(only(SRC), "allow: Bash(make)"))
    notes = [
        each for each in tipstaff("explain", tool, "--args", args, "--json").json["notes"] if "`only`" in each
    ]
    assert len(notes) == len(why), notes
    for note, pattern in zip(notes, why, strict=True):
        assert re.match(f"the `only` at tipstaff.yaml:3 does not cover it: {pattern}", note)


def test_expectations_reach_an_only():
    write("tipstaff.yaml", rules(only(SRC), "allow: Bash(make)"))
    expected = {"make && cat src/a.py": "allow", "rm src/a.py": "ask"}
    tests = [{"tool": "Bash", "args": {"command": line}, "expect": each} for line, each in expected.items()]
    write("tipstaff.test.yaml", {"tests": tests})
    assert tipstaff("test", "--strict").out == "2 passed, 0 failed, 0 rules not reached.\n"


@pytest.mark.parametrize("preset", ["read-only", "coding"])
def test_a_server_of_another_name_is_told_to_give_its_root(preset):
    tipstaff("init", "--preset", preset)
    text, tools = Path("tipstaff.yaml").read_text(), ["mcp__fs__read_text_file", "Bash"]
    for texts in checked(text, tools):
        assert ["`mcp__fs: {root: ./workspace}`" in each for each in texts if "`only`" in each] == [True]
    assert checked(text.replace("mcp__filesystem: ", "mcp__fs: "), tools)[0] == []


# The presets


FRAMEWORKS = {
    "deepagents": "from deepagents import FilesystemMiddleware\n"
    "from langchain.agents.middleware import TodoListMiddleware\n"
    "TOOLS = [*FilesystemMiddleware().tools, *TodoListMiddleware().tools]",
    "langchain": "from langchain_community.agent_toolkits import FileManagementToolkit as T\nTOOLS = T(root_dir='.')",
}


@pytest.mark.parametrize("preset", ["read-only", "coding"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_preset_lints_clean_against_one_frameworks_tools(preset, framework):
    pytest.importorskip(framework)
    write(f"{framework}_tools.py", FRAMEWORKS[framework])
    tipstaff("init", "--preset", preset)
    options = "--json", "--tools", f"{framework}_tools:TOOLS"
    assert tipstaff("lint", *options).json["findings"] == []
    policy = write(
        "edited.yaml", Path("tipstaff.yaml").read_text().replace("rules:", "rules:\n  - deny: Bash")
    )
    found = tipstaff("lint", "--policy", policy, *options).json["findings"]
    assert "no tool is called 'Bash'" in [each["message"] for each in found]


@pytest.mark.parametrize(("pattern", "found"), [("python *", 0), ("*", 1)])
def test_a_reason_shows_that_an_interpreter_is_meant(pattern, found):
    assert len(checked(rules(f"{{allow: Bash({pattern}), reason: It has a container.}}"))[1]) == found
