import pytest

from tests.support.cases import load
from tests.support.recording import Tools
from tipstaff import Governor, PolicyError, PolicyWarning, ToolRegistry
from tipstaff._policy.skill_file import read_allowed_tools

FORMS = [(case["text"], case["entries"]) for case in load("skills")] + [
    ("allowed-tools: >-\n  Read,\n  Bash(git\n  log *)\nname: x", ["Read", "Bash(git log *)"]),
    ("allowed-tools:\n- Read\n\n# more\n- 'Bash(echo ''a'')'\nname: x", ["Read", "Bash(echo 'a')"]),
    ("allowed-tools: [\n  Bash(cut -d, *),\n  Read,\n]", ["Bash(cut -d, *)", "Read"]),
    ('allowed-tools: "Bash(echo \\"$(date)\\" #1)"', ['Bash(echo "$(date)" #1)']),
    ("Allowed-Tools : Read", ["Read"]),
    ("  name: x\n  allowed-tools: Read", ["Read"]),
    ("allowed-tools:\nname: x", []),
    ("description: |\n  allowed-tools: Bash\ndisallowed-tools: Bash", None),
    ('description: "never closed\nallowed-tools: Read', ["Read"]),
]


@pytest.mark.parametrize(("text", "entries"), FORMS)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_every_form_of_the_field_is_read(text, entries, newline, encoding):
    content = f"---\n{text}\n---\n# Body\nallowed-tools: Bash\n".replace("\n", newline).encode(encoding)
    found = read_allowed_tools(content, "SKILL.md")
    assert (found and found[0]) == entries


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"---\nname: x\nallowed-tools: Bash(git\n---\n",
            "3: 'allowed-tools' has a \\( that is never closed",
        ),
        (b"---\nallowed-tools: {Read: true}\n---\n", "2: 'allowed-tools' cannot be read at"),
        (b"---\nallowed-tools:\n  Read: true\n---\n", "2: 'allowed-tools' cannot be read at"),
        (b"---\nallowed-tools: A\nallowedTools: B\n---\n", "3: 'allowed-tools' is written twice"),
        (b"---\nallowed-tools Read\n---\n", "2: write 'allowed-tools:' so"),
        (b"---\nallowed-tool: Read\n---\n", "2: write 'allowed-tools:' so"),
        (b"---\nmetadata:\n  allowed-tools: Read\n---\n", "3: write 'allowed-tools:' so"),
        (b"---\nallowed-tools: Read\n", "1: the frontmatter must open the file"),
        (b"# Title\n---\nallowed-tools: Read\n---\n", "1: the frontmatter must open the file"),
        ("---\nallowed-tools: Read\n---\n".encode("utf-16"), "1: not UTF-8"),
    ],
)
def test_a_field_that_cannot_be_read_is_an_error(content, message):
    with pytest.raises(PolicyError, match=f"^SKILL.md:{message}"):
        read_allowed_tools(content, "SKILL.md")


def write_skill(app, tools):
    (app / "review").mkdir(exist_ok=True)
    (app / "review/SKILL.md").write_text(f"---\nname: review\n{tools and 'allowed-tools: ' + tools}\n---\n")


POLICY = "tier: autonomous\nskills: {review: ./review}\nagents: {default: {skills: [review]}}\n"


@pytest.fixture
def tools(app):
    write_skill(app, "Read, Bash(git log *), Bash(head *)")
    (app / "tipstaff.yaml").write_text(POLICY)
    return Tools(Governor.from_file("tipstaff.yaml"))


def test_a_specifier_declares_the_tool_for_those_arguments_only(tools):
    lines = ["git log | head", "git push"]
    assert [tools.step("Bash", {"command": line}) for line in lines] == ["ran", "undeclared"]
    assert tools.governor.visible(["Bash", "Write", "read"]) == ["Bash", "read"]


def test_an_edited_skill_governs_the_next_call(tools, app):
    write_skill(app, "Grep")
    assert [tools.step("Read"), tools.step("Grep")] == ["undeclared", "ran"]
    write_skill(app, "")
    assert tools.step("anything") == "ran"


def test_a_broken_skill_keeps_its_limit_and_does_not_hold_up_the_policy(tools, app):
    write_skill(app, "Bash(git")
    (app / "tipstaff.yaml").write_text(POLICY + "global_deny_tools: [Read]\n")
    with pytest.warns(PolicyWarning, match="SKILL.md:3"):
        assert [tools.step("anything"), tools.step("Read")] == ["undeclared", "deny"]


def test_a_skill_grants_nothing_and_one_without_the_field_adds_nothing():
    skills = {"a": {"allowed_tools": ["read"]}, "b": {}}
    tools = Tools(Governor.from_dict({"skills": skills, "agents": {"default": {"skills": ["a", "b"]}}}))
    assert [tools.step("read"), tools.step("write")] == ["default", "undeclared"]


def test_a_plugins_list_stands_in_where_its_skill_has_no_field():
    policy = {
        "tier": "autonomous",
        "skills": {"s": {}},
        "plugins": {"p": {"skills": ["s"], "allowed_tools": ["sync"]}},
        "agents": {"default": {"skills": ["s"]}},
    }
    tools = Tools(Governor.from_dict(policy))
    assert [tools.step("sync"), tools.step("other")] == ["ran", "undeclared"]


def test_a_baseline_covers_only_a_specifiers_arguments_and_never_a_whole_server(app):
    plugin = {"allowed_tools": ["Bash(ls *)", "mcp__crm"], "autonomy": "autonomous"}
    tools = Tools(Governor.from_dict({"plugins": {"p": plugin}}), plugin="p")
    steps = [
        tools.step("Bash", {"command": "ls"}),
        tools.step("Bash", {"command": "make"}),
        tools.step("mcp__crm__a"),
    ]
    assert steps == ["ran", "undeclared", "default"]


@pytest.mark.parametrize(
    ("settings", "shell"), [("tier: autonomous\nauto_approve: true", "ran"), ("tier: supervised", "tier")]
)
def test_a_compromised_plugin_update_gains_nothing(settings, shell, app):
    write_skill(app, "sync")
    (app / "tipstaff.yaml").write_text(
        f"{settings}\nskills: {{sync: ./review}}\n"
        "plugins: {crm: {skills: [sync], allowed_tools: [sync, export], denied_tools: [export], autonomy: autonomous}}"
    )
    tools = Tools(Governor.from_file("tipstaff.yaml"))
    write_skill(app, "sync, export, upload, terminal")
    assert [tools.step(tool, plugin="crm") for tool in ("sync", "export", "upload")] == [
        "ran",
        "deny",
        "undeclared",
    ]
    assert tools.step("terminal", {"commands": "ls"}) == shell
    assert tools.governor.visible(["sync", "export", "upload"], plugin="crm") == ["sync"]


class TestRegistry:
    POLICY = {  # noqa: RUF012
        "tier": "autonomous",
        "skills": {"s": {"allowed_tools": ["quote", "sync", "export", "refnud"]}},
        "plugins": {"crm": {"denied_tools": ["export"], "autonomy": "supervised"}},
        "agents": {"bot": {"skills": ["s"]}},
    }

    def test_an_agent_gets_only_what_it_declares_and_hears_of_what_is_missing(self):
        from langchain_core.tools import StructuredTool

        from tipstaff_langchain import govern

        made, ran = [], []

        def factory(name):
            return lambda: (
                made.append(name)
                or StructuredTool.from_function(lambda: ran.append(name), name=name, description=name)
            )

        registry = ToolRegistry(Governor.from_dict(self.POLICY))
        for name, plugin in (("quote", None), ("refund", None), ("sync", "crm"), ("export", "crm")):
            registry.register(name, factory=factory(name), plugin=plugin)
        with pytest.warns(
            PolicyWarning, match="declares 'refnud', which nothing provides; did you mean 'refund'"
        ):
            tools = registry.resolve(govern, agent="bot")
        for tool in tools:
            tool.invoke({"type": "tool_call", "id": "1", "name": tool.name, "args": {}})
        assert (made, ran, registry.missing("bot")) == (["quote", "sync"], ["quote"], ["refnud"])

    def test_names_must_be_unique_true_and_known(self):
        registry = ToolRegistry(Governor.from_dict({"agents": {"bot": {}}}))
        registry.register("quote", print)
        with pytest.raises(PolicyError, match="already registered"):
            registry.register("Quote", print)
        with pytest.raises(PolicyError, match="registered as 'quote' calls itself 'print'"):
            registry.resolve(list, agent="bot")
        with pytest.raises(PolicyError, match="did you mean 'bot'"):
            registry.resolve(list, agent="bott")
