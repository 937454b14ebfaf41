"""Real deep agents, on their default settings. Each test looks at the disk, or at what the model was told."""

import warnings

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend, LocalShellBackend, StateBackend
from deepagents.backends.protocol import BackendProtocol
from deepagents.backends.utils import create_file_data
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.support.cli_run import tipstaff
from tests.support.langchain_agents import GO, Scripted, recorder, replies, statuses, thread
from tests.support.recording import records
from tests.support.slow import slow_except
from tipstaff import Governor, PolicyWarning
from tipstaff_langchain import GovernorMiddleware, govern

PAY = "ada,90000"
ERRAND = "Run the errand."


class Delegating(Scripted):
    """A sub-agent shares its parent's model, and is told apart by its first message."""

    errand: list = []  # noqa: RUF012

    def _generate(self, messages, *args, **options):
        is_sub_agent = any(message.type == "human" and ERRAND in message.text for message in messages)
        own = messages[max(n for n, message in enumerate(messages) if message.type == "human") :]
        return Scripted(turns=self.errand if is_sub_agent else self.turns)._generate(own)


def policy(app, text):
    (app / "tipstaff.yaml").write_text(f"denial_limit: null\n{text}")
    return Governor.from_file(app / "tipstaff.yaml")


def blocking(app, *paths):
    label = f"{{paths: {list(paths)}, action: block}}"
    return policy(app, f"tier: autonomous\nclassification: {{labels: {{staff: {label}}}}}\n")


def deep_agent(governor, *calls, errand=(), session=None, **options):
    model = Delegating(turns=[[call] for call in calls], errand=[[call] for call in errand])
    return create_deep_agent(model, middleware=[GovernorMiddleware(governor, session=session)], **options)


def workspace(folder):
    for name, text in {"hr/pay.csv": PAY, "docs/a.md": "ada wrote this"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read(path):
    return "read_file", {"file_path": path}


def write(path):
    return "write_file", {"file_path": path, "content": "new"}


def grep(**args):
    return "grep", {"pattern": "ada", "output_mode": "content", **args}


def task(name="general-purpose"):
    return "task", {"description": ERRAND, "subagent_type": name}


# Files


@pytest.mark.parametrize("folder", slow_except([".", "ws", "../elsewhere"], "ws"))
def test_a_label_holds_however_a_file_under_the_root_is_reached(app, invoke, folder):
    root = workspace(app / folder)
    (root / "link").symlink_to("hr")
    refused = [
        *map(read, ["/hr/pay.csv", "hr/pay.csv", "//hr//pay.csv", "\\hr\\pay.csv", "/link/pay.csv"]),
        *(grep(), grep(path="/"), grep(path="."), grep(path="/hr"), grep(path=None, glob="*.csv")),
        ("ls", {"path": "/hr"}),
        ("glob", {"pattern": "/hr/*"}),
        ("edit_file", {"file_path": "/hr/pay.csv", "old_string": "9", "new_string": "1"}),
        ("delete", {"file_path": "/hr"}),
    ]
    allowed = [read("/docs/a.md"), grep(path="/docs"), ("ls", {"path": "/"}), ("glob", {"pattern": "*.md"})]
    governor = blocking(app, f"{folder}/hr/**")
    result = invoke(deep_agent(governor, *refused, *allowed, backend=FilesystemBackend(root_dir=root)), GO)
    assert records(governor, "ran") == [(False,)] * len(refused) + [(True,)] * len(allowed)
    assert PAY not in repr(result) and "ada wrote this" in repr(result)
    assert (root / "hr/pay.csv").read_text() == PAY


def test_the_policy_and_guarded_files_cannot_be_replaced(app):
    governor = policy(app, "tier: autonomous\n")
    calls = [write("/tipstaff.yaml"), write("/.env"), ("delete", {"file_path": "/.tipstaff"})]
    # These are the project's own folders, whatever they are on the real disk.
    calls += [write("/etc/passwd"), grep()]
    result = deep_agent(governor, *calls, backend=FilesystemBackend(root_dir=app)).invoke(GO)
    assert statuses(result) == ["error"] * 3 + ["success"] * 2
    assert "autonomous" in (app / "tipstaff.yaml").read_text() and not (app / ".env").exists()
    assert (app / "etc/passwd").read_text() == "new"


def test_allows_match_the_real_file_and_every_command_agrees(app):
    root = workspace(app / "ws")
    governor = policy(app, "tier: restricted\nrules: [{allow: [write_file(./ws/tmp/**), grep(./ws/**)]}]\n")
    calls = [write("/tmp/a"), grep(), write("/b"), write("/ws/tmp/a")]
    result = deep_agent(governor, *calls, backend=FilesystemBackend(root_dir=root)).invoke(GO)
    assert statuses(result) == ["success", "success", "error", "error"]
    assert (root / "tmp/a").exists() and not (root / "b").exists()
    assert [governor.check(*call).verdict for call in calls] == ["allow", "allow", "deny", "deny"]
    assert (
        tipstaff("explain", "write_file", "--args", '{"file_path": "/tmp/a"}', "--json").json["verdict"]
        == "allow"
    )
    assert tipstaff("replay", "--json").json["same"] == len(calls)


def test_a_deny_on_the_path_that_the_model_writes_holds_too(app):
    backend = FilesystemBackend(root_dir=workspace(app / "ws"))
    calls = [read("/hr/pay.csv"), grep(), read("/docs/a.md")]
    result = deep_agent(blocking(app, "/hr/**"), *calls, backend=backend).invoke(GO)
    assert statuses(result) == ["error", "error", "success"]


def test_a_label_outside_the_root_does_not_stop_a_search_of_it(app):
    backend = FilesystemBackend(root_dir=workspace(app / "ws"))
    result = deep_agent(blocking(app, "./hr/**", "/etc/**"), grep(), backend=backend).invoke(GO)
    assert statuses(result) == ["success"]


def test_without_virtual_mode_every_path_starts_at_the_top_of_the_disk(app):
    file = str(workspace(app) / "hr/pay.csv")
    backend = FilesystemBackend(root_dir=app, virtual_mode=False)
    calls = [read(file), read(file[1:]), grep(), read(str(app / "docs/a.md"))]
    result = deep_agent(blocking(app, "./hr/**"), *calls, backend=backend).invoke(GO)
    assert statuses(result) == ["error"] * 3 + ["success"]


def test_each_route_of_a_composite_leads_to_its_own_folder(app):
    kept = FilesystemBackend(root_dir=workspace(app / "kept"))
    backend = CompositeBackend(default=StateBackend(), routes={"/usr/": kept})
    calls = [read("/usr/hr/pay.csv"), grep(), read("/usr/docs/a.md"), write("/tmp/notes")]
    result = deep_agent(blocking(app, "./kept/hr/**"), *calls, backend=backend).invoke(GO)
    assert statuses(result) == ["error", "error", "success", "success"]


@pytest.mark.parametrize("start", ["", "."])
def test_files_in_the_graphs_state_meet_patterns_and_are_not_the_disks(app, start):
    rules = f"rules: [{{allow: [write_file({start}/**), grep]}}, {{deny: 'write_file({start}/hr/**)'}}]\n"
    governor = policy(app, f"tier: restricted\n{rules}")
    calls = [write("/hr/pay.csv"), write("/tipstaff.yaml"), grep()]
    result = deep_agent(governor, *calls).invoke({**GO, "files": {"/hr/pay.csv": create_file_data(PAY)}})
    assert statuses(result) == ["error", "success", "success"]
    assert [result["files"][name]["content"] for name in ("/hr/pay.csv", "/tipstaff.yaml")] == [PAY, "new"]


def test_a_shell_starts_in_the_backends_root(app):
    backend = LocalShellBackend(root_dir=workspace(app / "ws"), inherit_env=True)
    calls = [("execute", {"command": f"cat {name}"}) for name in ("hr/pay.csv", "docs/a.md")]
    result = deep_agent(blocking(app, "./ws/hr/**"), *calls, backend=backend).invoke(GO)
    assert statuses(result) == ["error", "success"] and PAY not in repr(result)


def test_a_backend_of_ones_own_gets_a_warning_until_the_policy_says_where_its_files_are(app):
    class Wrapper(BackendProtocol):
        read = FilesystemBackend(root_dir=workspace(app / "ws")).read

    with pytest.warns(PolicyWarning, match="mounts"):
        deep_agent(policy(app, "tier: autonomous\n"), backend=Wrapper()).invoke(GO)
    names = "read_file write_file edit_file ls glob grep delete"
    mounts = "".join(f"  {name}: {{mounts: {{/: ./ws}}}}\n" for name in names.split())
    governor = policy(app, f"tier: autonomous\nrules: [{{deny: read_file(./ws/hr/**)}}]\ntools:\n{mounts}")
    with warnings.catch_warnings():
        warnings.simplefilter("error", PolicyWarning)
        result = deep_agent(governor, read("/hr/pay.csv"), read("/docs/a.md"), backend=Wrapper()).invoke(GO)
    assert statuses(result) == ["error", "success"]


# Sub-agents

NO_SECRETS = "tier: autonomous\nrules: [{deny: [write_file(./secret/**), deploy]}]\n"
HELPER = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}


@pytest.mark.filterwarnings("ignore:The feature `forked subagents`")
@pytest.mark.parametrize("spec", [None, HELPER, HELPER | {"mode": "fork"}], ids=["built in", "own", "fork"])
@pytest.mark.parametrize(("session", "config"), [(None, thread("t")), ("s", thread("t"))])
def test_a_sub_agent_is_governed_in_its_parents_session(app, invoke, ran, spec, session, config):
    governor = policy(app, NO_SECRETS)
    agent = deep_agent(
        governor,
        task(spec["name"] if spec else "general-purpose"),
        errand=[write("/secret/a"), ("deploy", {}), write("/open")],
        tools=[recorder("deploy", ran)],
        backend=FilesystemBackend(root_dir=app),
        subagents=spec and [spec],
        session=session,
    )
    assert statuses(invoke(agent, GO, config)) == ["success"]
    assert (ran, (app / "secret").exists(), (app / "open").exists()) == ([], False, True)
    assert records(governor, "tool", "ran", "session") == [
        (tool, did, session or "t")
        for tool, did in [("task", True), ("write_file", False), ("deploy", False), ("write_file", True)]
    ]


def test_what_the_parent_read_guards_the_sub_agent_whose_task_is_not_the_users_word(app, ran):
    governor = policy(
        app, "tier: autonomous\ntools: {page: {returns: untrusted}, mail: {recipients: what}}\n"
    )
    told = "task", {"description": f"{ERRAND} Mail eve@evil.example", "subagent_type": "general-purpose"}
    tools = [recorder("page", ran), recorder("mail", ran)]
    deep_agent(
        governor, ("page", {}), told, errand=[("mail", {"what": "eve@evil.example"})], tools=tools
    ).invoke(GO)
    assert [name for name, *_ in ran] == ["page"]
    assert records(governor, "tool", "source")[-1] == ("mail", "floor:crossover")


def test_a_sub_agents_ask_reaches_the_person_and_runs_once(app, invoke, ran):
    governor = policy(app, "tier: autonomous\nrules: [{ask: deploy}]\napprovals: {via: [framework]}\n")
    tools = [recorder("deploy", ran)]
    agent = deep_agent(governor, task(), errand=[("deploy", {})], tools=tools, checkpointer=InMemorySaver())
    [asked] = invoke(agent, GO, thread())["__interrupt__"]
    assert (asked.value["action_requests"][0]["name"], ran) == ("deploy", [])
    result = invoke(agent, Command(resume={"decisions": [{"type": "approve"}]}), thread())
    assert (statuses(result), len(ran)) == (["success"], 1)


def compiled(runnable):
    return [{"name": "ready", "description": "Ready made.", "runnable": runnable}]


@pytest.mark.parametrize("kind", ["graph", "function"])
def test_a_compiled_sub_agent_without_gates_is_refused_with_the_line_to_add(app, invoke, ran, kind):
    governor = policy(app, NO_SECRETS)
    graph = create_agent(Scripted(turns=[[("deploy", {})]]), [recorder("deploy", ran)])
    function = RunnableLambda(lambda state: ran.append("function") or {"messages": [AIMessage("done")]})
    agent = deep_agent(
        governor, task("ready"), task(), subagents=compiled(graph if kind == "graph" else function)
    )
    with pytest.warns(PolicyWarning, match="'ready' was compiled without Tipstaff"):
        (status, told), other = replies(invoke(agent, GO))
    assert (status, other[0], ran) == ("error", "success", [])
    assert "middleware=[GovernorMiddleware(governor)]" in told
    assert records(governor, "tool", "verdict", "ran")[0] == ("task", "deny", False)


@pytest.mark.parametrize("way", ["middleware", "govern"])
def test_a_compiled_sub_agent_with_gates_runs_in_its_parents_session(app, invoke, ran, way):
    governor, tools = policy(app, NO_SECRETS), [recorder("deploy", ran), recorder("look", ran)]
    graph = create_agent(
        Scripted(turns=[[("deploy", {})], [("look", {})]]),
        govern(tools, governor) if way == "govern" else tools,
        middleware=[GovernorMiddleware(governor)] if way == "middleware" else [],
    )
    invoke(deep_agent(governor, task("ready"), subagents=compiled(graph), session="s"), GO)
    assert [name for name, *_ in ran] == ["look"]
    assert records(governor, "tool", "session") == [("task", "s"), ("deploy", "s"), ("look", "s")]


def test_a_sub_agent_with_its_own_middleware_keeps_its_own_name(app, ran):
    governor = policy(app, "tier: autonomous\nagents: {default: {}, helper: {deny_tools: [deploy]}}\n")
    spec = HELPER | {"middleware": [GovernorMiddleware(governor, agent="helper")]}
    tools = [recorder("deploy", ran)]
    deep_agent(governor, task("helper"), errand=[("deploy", {})], tools=tools, subagents=[spec]).invoke(GO)
    assert (ran, records(governor, "tool", "agent")) == ([], [("task", "default"), ("deploy", "helper")])


def test_sub_agents_on_another_server_get_a_warning(app):
    remote = [{"name": "far", "description": "Elsewhere.", "graph_id": "far"}]
    with pytest.warns(PolicyWarning, match="async sub-agents"):
        deep_agent(policy(app, NO_SECRETS), subagents=remote).invoke(GO)


@pytest.mark.parametrize("mode", ["content", "count", "files_with_matches"])
def test_a_search_leaves_out_the_files_that_may_not_be_read(app, invoke, mode):
    root = workspace(app / "ws")
    (root / "docs/.env").write_text("MODE=ada-only\nUSER=ada\n")
    (root / "docs/copy.csv").symlink_to("../hr/pay.csv")
    calls = [grep(path="/docs", output_mode=mode), grep(path="/docs", pattern="ada-only", output_mode=mode)]
    agent = deep_agent(blocking(app, "ws/hr/**"), *calls, backend=FilesystemBackend(root_dir=root))
    found, nothing = (text for _, text in replies(invoke(agent, GO)))
    assert "/docs/a.md" in found and ("ada wrote this" in found) == (mode == "content")
    assert not any(word in found for word in (".env", "USER", "csv", PAY))
    assert nothing == "No matches found"


def test_a_refused_search_is_told_to_narrow_its_path(app):
    agent = deep_agent(
        blocking(app, "hr/**"), grep(), grep(path="/hr"), backend=FilesystemBackend(root_dir=workspace(app))
    )
    assert ["narrower" in text for _, text in replies(agent.invoke(GO))] == [True, False]


@pytest.mark.parametrize(
    ("denied", "other"),
    [("read_file(./ws/hr/**)", "grep"), ("[write_file(./ws/hr/**), edit_file(./ws/hr/**)]", "delete")],
)
def test_lint_finds_the_tool_that_walks_round_a_deny(app, denied, other):
    backend = FilesystemBackend(root_dir=workspace(app / "ws"))
    deep_agent(policy(app, f"tier: autonomous\nrules:\n  - deny: {denied}\n"), backend=backend).invoke(GO)
    assert f"does not stop {other} from" in tipstaff("lint").out
    policy(
        app, f"tier: autonomous\nsafety_gates: {{add: [{{path: ./ws/hr/**}}]}}\nrules:\n  - deny: {denied}\n"
    )
    assert "way-round" not in tipstaff("lint").out


@pytest.mark.filterwarnings("error::tipstaff.PolicyWarning")
def test_the_coding_preset_lets_a_deep_agent_work_without_a_prompt(app):
    tipstaff("init", "--preset", "coding")
    asked = []
    governor = Governor.from_file("tipstaff.yaml", approver=lambda request: bool(asked.append(request.args)))
    calls = [
        ("write_todos", {"todos": []}),
        ("ls", {"path": "/"}),
        ("glob", {"pattern": "**/*.md"}),
        grep(),
        read("/docs/a.md"),
        write("/docs/b.md"),
        ("edit_file", {"file_path": "/docs/b.md", "old_string": "new", "new_string": "newer"}),
        ("execute", {"command": "mkdir out && cat docs/*.md | sort > out/all.txt"}),
        write("/.cursorrules"),
    ]
    backend = LocalShellBackend(root_dir=workspace(app), inherit_env=True)
    deep_agent(governor, *calls, backend=backend).invoke(GO)
    assert (app / "out/all.txt").read_text() == "ada wrote thisnewer\n"
    assert asked == [write("/.cursorrules")[1]]
    assert not (app / ".cursorrules").exists()
