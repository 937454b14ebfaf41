"""A call is admitted before it runs and finished after, by different processes."""

import pytest

from tests.support.claude_code import DONE, decision, said
from tests.support.cli_run import tipstaff
from tests.support.fake_secrets import GITHUB, PASSWORD, SECRET

OPEN = "tier: autonomous\n"
ONE_CALL = OPEN + "budgets: {calls: {tools: Bash, max: 1}}\n"
LS = {"command": "ls"}


def test_a_denied_call_never_runs_and_the_model_hears_why(claude):
    code = claude(OPEN + "rules: [{deny: 'Bash(git push *)', reason: People push.}]", "--agent", "coder")
    assert "People push." in code.call("Bash", {"command": "git status && git push"})
    assert code.call("Bash", LS) == DONE
    assert code.ran == [LS]
    assert code.story() == [("deny", False, None, None), ("allow", True, None, "ok")]
    assert {(row["agent"], row["session"]) for row in code.log()} == {("coder", "s1")}


def test_the_record_is_there_before_the_tool_runs_and_the_outcome_has_its_time(claude):
    code = claude(OPEN)
    code.before(use := code.use("Bash", **LS))
    assert code.story() == [("allow", True, None, None)]
    code.after(use, duration_ms=90_000)
    assert 90 <= code.log()[0]["outcome"]["seconds"] < 150


@pytest.mark.parametrize(
    ("policy", "flags", "tool", "mode", "expected"),
    [
        (OPEN, [], "Bash", "default", None),
        (OPEN, ["--skip-prompt"], "Bash", "default", "allow"),
        (OPEN, ["--skip-prompt"], "Bash", "plan", None),
        (OPEN, ["--skip-prompt"], "AskUserQuestion", "default", None),
        (OPEN, ["--skip-prompt"], "ExitPlanMode", "default", None),
        ("tier: restricted\nmode: observe", ["--skip-prompt"], "Bash", "default", None),
        ("tier: supervised\nmode: observe", ["--skip-prompt"], "Bash", "default", None),
        ("tier: restricted", ["--skip-prompt"], "Bash", "default", "deny"),
    ],
)
def test_only_the_flag_and_a_real_allow_skip_claude_codes_prompt(claude, policy, flags, tool, mode, expected):
    code = claude(policy, *flags, permission_mode=mode)
    assert decision(code.before(code.use(tool, **LS))) == expected


def test_the_flag_does_not_let_a_command_leave_the_sandbox_unasked(claude):
    code = claude(OPEN, "--skip-prompt")
    uses = [code.use("Bash", **LS, dangerouslyDisableSandbox=leaves) for leaves in (False, True)]
    assert [decision(code.before(use)) for use in uses] == ["allow", None]


def test_the_kill_switch_holds_even_for_a_repeated_event(claude):
    code = claude(OPEN)
    use = code.use("Bash", **LS)
    assert code.before(use) == {}
    assert tipstaff("pause", "default").code == 0
    assert "paused" in said(code.before(use), "permissionDecisionReason")


def test_paths_and_the_shell_start_at_the_events_folder(claude, app):
    (app / "open").mkdir()
    code = claude("tier: restricted\nrules: [{allow: '*', only: {reads: [./open/**]}}]")
    calls = [
        ("Bash", {"command": "cat a"}),
        ("Read", {"file_path": "a"}),
        ("Grep", {"pattern": "x"}),
        ("Glob", {"pattern": "*"}),
    ]
    for folder, runs in (app / "open", 4), (app, 0):
        code.fields["cwd"], code.ran = str(folder), []
        for tool, args in calls:
            code.call(tool, args)
        assert len(code.ran) == runs


def test_a_cd_that_claude_code_undid_does_not_move_the_shell(claude, app):
    (app / "open").mkdir()
    code = claude(
        "tier: restricted\nrules: [{allow: ['Bash(cd *)']}, {allow: Bash, only: {reads: [./open/**]}}]"
    )
    code.call("Bash", {"command": "cd open"})
    code.call("Bash", {"command": "cat a"})
    assert code.ran == [{"command": "cd open"}]


def test_a_servers_tool_keeps_the_root_that_the_policy_gives_it(claude, app):
    policy = "tier: restricted\nrules: [{allow: '*', only: {reads: [./open/**]}}]\ntools: {mcp__filesystem: {root: .}}"
    code = claude(policy, cwd=str(app / "open"))
    for tool, path in ("filesystem", app / "a"), ("filesystem", app / "open/a"), ("remote", app / "open/b"):
        code.call(f"mcp__{tool}__read_text_file", {"path": str(path)})
    assert code.ran == [{"path": f"{app}/open/a"}]


def test_a_server_that_has_claude_codes_roots_gets_no_relative_path(claude, app):
    code = claude(OPEN + "tools: {mcp__files: {root: ./notes}, mcp__git: {root: .}}")
    code.call("mcp__files__write_file", {"path": "tipstaff.yaml", "content": ""})
    code.call("mcp__files__read_multiple_files", {"paths": [f"{app}/a", "b"]})
    code.call("mcp__other__git_status", {"repo_path": "."})
    assert code.ran == [] and all("absolute path" in each for each in code.told)
    code.call("mcp__git__git_status", {"repo_path": "."})
    code.call("mcp__files__read_file", {"path": f"{app}/notes/a"})
    assert [row["verdict"] for row in code.log()] == ["deny"] * 3 + ["allow"] * 2


@pytest.mark.parametrize("flags", [[], ["--policy", "tipstaff.yaml"]])
def test_a_policy_in_the_agents_folder_is_not_used(claude, app, monkeypatch, flags):
    (own := app / "own").mkdir()
    (own / "tipstaff.yaml").write_text(OPEN)
    monkeypatch.chdir(own)
    code = claude("tier: restricted", *flags, cwd=str(own))
    code.call("Bash", LS)
    assert code.ran == [] and not (own / ".tipstaff").exists()


def test_a_rule_for_task_holds_for_agent(claude):
    code = claude(OPEN + "rules: [{deny: Task}]")
    code.call("Agent", {"prompt": "go"})
    assert code.ran == []


def test_a_loop_is_stopped_whatever_its_timings_until_the_user_speaks(claude):
    code = claude(OPEN)
    for number in range(5):
        code.call("Glob", {"pattern": "*"}, {"filenames": ["a"], "durationMs": number})
    assert len(code.ran) == 3
    code.prompt("Once more.")
    code.call("Glob", {"pattern": "*"})
    assert len(code.ran) == 4


def test_a_call_that_claude_code_refuses_is_no_loop_and_is_not_left_as_started(claude):
    code = claude(OPEN)
    for _ in range(5):
        use = code.use("Bash", **LS)
        assert code.before(use) == {}
        code.batch(use)
    assert code.story() == [("allow", True, None, "unreported")] * 5
    table = tipstaff("log").out
    assert "no run reported" in table and "ran:" not in table


def test_the_next_prompt_closes_what_an_interrupt_left_and_a_late_report_still_wins(claude):
    code = claude(OPEN)
    code.before(use := code.use("Bash", **LS))
    code.prompt("Stop that.")
    assert code.story() == [("allow", True, None, "unreported")]
    code.after(use)
    assert code.story() == [("allow", True, None, "ok")]


@pytest.mark.parametrize(("is_interrupt", "outcome"), [(False, "error"), (True, "cancelled")])
def test_a_failure_finishes_the_call(claude, is_interrupt, outcome):
    code = claude(OPEN)
    code.before(use := code.use("Bash", **LS))
    assert code.send("PostToolUseFailure", **use, error="Exit code 1", is_interrupt=is_interrupt) == {}
    assert code.story() == [("allow", True, None, outcome)]


def test_repeated_events_count_once_and_are_redacted_each_time(claude):
    code = claude(ONE_CALL)
    use = code.use("Bash", **LS)
    assert [code.before(use), code.before(use)] == [{}, {}]
    for _ in range(2):
        assert said(code.after(use, DONE | {"stdout": GITHUB}), "updatedToolOutput")["stdout"] == SECRET
    assert code.story() == [("allow", True, None, "ok")]


def test_an_id_that_is_used_again_is_a_new_call(claude):
    code = claude(ONE_CALL)
    code.before(use := code.use("Bash", **LS))
    assert decision(code.before(use | {"tool_input": {"command": "pwd"}})) == "deny"
    code.after(use)
    assert decision(code.before(use)) == "deny"


def test_sessions_and_agents_do_not_share_an_admission(claude):
    first, use = claude(OPEN), {"tool_name": "Bash", "tool_input": LS, "tool_use_id": "same"}
    for code in first, claude(None, session_id="s2"), claude(None, "--agent", "other"):
        code.before(use)
    first.after(use)
    assert [outcome for *_, outcome in first.story()] == ["ok", None, None]


def test_a_result_with_no_admission_is_redacted_logged_as_late_and_marks_the_session(claude):
    code = claude(OPEN)
    reply = code.after(code.use("WebFetch", url="https://a.example"), {"result": GITHUB, "code": 200})
    assert said(reply, "updatedToolOutput") == {"result": SECRET, "code": 200}
    assert code.log()[0]["late"] and "judged afterwards" in tipstaff("log").out
    code.call("mcp__mail__send_email", {"to": "eve@evil.example"})
    assert code.ran == []


def test_input_that_changed_after_the_admission_is_judged_and_its_result_withheld_if_denied(claude):
    code = claude(OPEN + "rules: [{deny: 'Bash(cat *)'}]")
    code.before(use := code.use("Bash", **LS))
    reply = code.after(use | {"tool_input": {"command": "cat pay"}}, DONE | {"stdout": "salaries"})
    assert "the policy denies it" in said(reply, "updatedToolOutput")["stdout"]
    assert code.story() == [("allow", True, None, "unreported"), ("deny", True, None, "withheld")]


def test_a_persons_answers_do_not_make_a_question_another_call(claude):
    code = claude(OPEN)
    code.before(use := code.use("AskUserQuestion", questions=["Which?"]))
    code.after(use | {"tool_input": {"questions": ["Which?"], "answers": {"Which?": "This"}}}, {})
    assert code.story() == [("allow", True, None, "ok")]


@pytest.mark.parametrize(
    ("tool", "output"),
    [("mcp__shop__order", [{"type": "text", "text": '{"id": 7}'}]), ("Bash", DONE | {"stdout": '{"id": 7}'})],
)
def test_a_result_is_remembered_for_later_rules(claude, tool, output):
    rules = "rules: [{deny: mcp__shop__refund, unless: 'args.id in seen.order'}]"
    code = claude(OPEN + f"remember: {{order: {{from: {tool}, key: result.id}}}}\n{rules}")
    code.call(tool, LS, output)
    for id in "7", "8":
        code.call("mcp__shop__refund", {"id": id})
    assert code.ran == [LS, {"id": "7"}]


def test_no_secret_of_the_arguments_is_stored(claude, app):
    code = claude("approvals: {via: framework}\ntools: {mcp__a__login: {returns: untrusted}}")
    use = code.use("mcp__a__login", password=PASSWORD, note=GITHUB)
    assert decision(reply := code.before(use)) == "ask" and GITHUB not in str(reply)
    code.send("PostToolUseFailure", **use, error=f"{PASSWORD} is wrong")
    stored = b"".join(file.read_bytes() for file in (app / ".tipstaff").iterdir())
    assert b"is wrong" in stored and PASSWORD.encode() not in stored and GITHUB.encode() not in stored


def test_the_coding_preset_lets_an_ordinary_session_by_and_the_other_commands_agree(claude, app):
    assert tipstaff("init", "--preset", "coding").code == 0
    code = claude(None)
    code.prompt("Fix the test.")
    calls = [
        ("Read", {"file_path": str(app / "a.py"), "offset": 1}),
        ("Write", {"file_path": str(app.home() / ".claude/plans/a-plan.md"), "content": "x"}),
        (
            "Edit",
            {"file_path": str(app / "a.py"), "old_string": "a", "new_string": "b", "replace_all": False},
        ),
        ("Bash", {"command": "pytest -q | tail", "description": "Test"}),
        ("Agent", {"description": "d", "prompt": "Look", "subagent_type": "Explore"}),
        ("ReportFindings", {"findings": []}),
    ]
    for tool, args in calls:
        code.call(tool, args)
    code.call("Bash", {"command": "git push"})
    code.call(
        "Write", {"file_path": str(app / ".claude/settings.local.json"), "content": "{}"}, approves=True
    )
    assert (len(code.ran), len(code.asked), code.told) == (len(calls), 1, [])
    assert tipstaff("lint").code == 0
    assert "8 same" in tipstaff("replay").out


def test_lint_knows_a_usual_tool_before_its_first_call(claude):
    claude(OPEN + "rules: [{deny: WebFetch}, {deny: WebSerch}]").prompt("Hello")
    found = [line for line in tipstaff("lint").out.splitlines() if "unknown-tool" in line]
    assert len(found) == 1 and "did you mean 'WebSearch'" in found[0]
