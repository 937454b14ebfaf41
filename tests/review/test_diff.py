import os

import pytest

from tests.support.cli_run import tipstaff
from tests.support.review import rules, write
from tipstaff import Governor
from tipstaff._policy.settings import PolicySettings
from tipstaff._review.diff import settings as diff_settings


def when(verdict, test, top=""):
    return rules(f"{{{verdict}: t, when: {{a: {test}}}}}", top=top)


OPEN = "tier: autonomous\n"
SKILLS = OPEN + "agents: {bot: {skills: [s]}}\nskills: {s: {allowed_tools: %s}}"
LABEL = OPEN + "classification: {labels: {hr: %s}}"

# In each pair the second is strictly the tighter.
TIGHTENINGS = {
    "deny added": (rules("allow: a"), rules("allow: a", "deny: b")),
    "allow removed": (rules("allow: [a, b]"), rules("allow: a")),
    "ask made deny": (rules("ask: a"), rules("deny: a")),
    "glob narrowed": (rules("allow: get_*"), rules("allow: get_user*")),
    "server narrowed": (rules("allow: mcp__github"), rules("allow: mcp__github__list_*")),
    "deny glob widened": (rules("deny: drop_*", top=OPEN), rules("deny: '*drop*'", top=OPEN)),
    "test added": (rules("allow: t"), when("allow", "1")),
    "bound": (when("allow", "{lte: 100}"), when("allow", "{lte: 50}")),
    "bound made strict": (when("allow", "{lte: 100}"), when("allow", "{lt: 100}")),
    "bound by a fraction": (when("allow", "{lt: 0.2}"), when("allow", "{lte: 0.1}")),
    "bound of an ask": (when("ask", "{gt: 100}", OPEN), when("ask", "{gt: 50}", OPEN)),
    "values": (when("allow", "[x, y]"), when("allow", "x")),
    "glob to value": (when("allow", "{glob: 'x*'}"), when("allow", "xy")),
    "value to glob": (when("deny", "xy", OPEN), when("deny", "{glob: 'x*'}", OPEN)),
    "regex to value": (when("allow", r"{regex: '^v\d+$'}"), when("allow", "v1")),
    "not": (when("deny", "{not: [x, y]}", OPEN), when("deny", "{not: x}", OPEN)),
    "optional": (when("allow", "{eq: x, optional: true}"), when("allow", "x")),
    "mail": (when("allow", "{glob: '*@*.example'}"), when("allow", "{glob: '*@acme.example'}")),
    "mail to one address": (when("allow", "{glob: '*@a.example'}"), when("allow", "pat@a.example")),
    "search beside a gate": (
        rules("allow: grep", top="safety_gates: {add: [{path: ./keys/**}]}"),
        "safety_gates: {add: [{path: ./keys/**}]}",
    ),
    "path": (when("allow", "{path: ./notes/**}"), when("allow", "{path: ./notes/a/*.md}")),
    "path depth": (when("allow", "{path: ./notes/**}"), when("allow", "{path: ./notes/*}")),
    "denied path": (when("deny", "{path: ./a/b/**}", OPEN), when("deny", "{path: ./a}", OPEN)),
    "denied files": (when("deny", "{path: ./a/*.x}", OPEN), when("deny", "{path: '**/*.x'}", OPEN)),
    "path specifier": (rules("allow: Read(./docs/**)"), rules("allow: Read(./docs/api/**)")),
    "host": (when("allow", "{host: '*.example.com'}"), when("allow", "{host: api.example.com}")),
    "domain": (rules("allow: WebFetch(domain:*.a.example)"), rules("allow: WebFetch(domain:b.a.example)")),
    "sql": (when("allow", "{sql: [read, write]}"), when("allow", "{sql: read}")),
    "command": (rules("allow: Bash(git *)"), rules("allow: [Bash(git status *), Bash(git log -n *)]")),
    "command of any tool": (rules("allow: run(git *)"), rules("allow: run(git status)")),
    "denied command": (rules("deny: Bash(git push *)", top=OPEN), rules("deny: Bash(git *)", top=OPEN)),
    "redirect": (
        rules("allow: [Bash(ls *), Bash(> ./out/**)]"),
        rules("allow: [Bash(ls *), Bash(> ./out/a)]"),
    ),
    "context": (rules("allow: t"), rules("{allow: t, context: {role: manager}}")),
    "nested": (rules("{allow: t, when: {o.n: {lt: 9}}}"), rules("{allow: t, when: {o.n: {lt: 5}}}")),
    "rule's agents": (rules("{allow: t, agents: 'ci-*'}"), rules("{allow: t, agents: ci-docs}")),
    "tier": (OPEN, "tier: supervised"),
    "no tier": ("{}", "tier: restricted"),
    "ask under a restricted tier": (rules("ask: t", top="tier: restricted"), "tier: restricted"),
    "override": ("tier: restricted\ntiers: {restricted: {overrides: {t: allow}}}", "tier: restricted"),
    "agent's tier": ("agents: {bot: {tier: autonomous}}", "agents: {bot: {}}"),
    "the rest": ("agents: {bot: {}, '*': {}}", "agents: {bot: {}}"),
    "disabled": ("agents: {bot: {}}", "agents: {bot: {enabled: false}}"),
    "deny_tools": ("agents: {bot: {}}", "agents: {bot: {deny_tools: t}}"),
    "global list": (OPEN, OPEN + "global_ask_tools: [t]"),
    "skill": (SKILLS % "[a, b]", SKILLS % "[a]"),
    "skill's specifier": (SKILLS % "[Bash(git *)]", SKILLS % "[Bash(git log *)]"),
    "autonomy": (
        "plugins: {p: {allowed_tools: t, autonomy: autonomous}}",
        "plugins: {p: {allowed_tools: t}}",
    ),
    "denied_tools": ("plugins: {p: {}}", "plugins: {p: {denied_tools: t}}"),
    "auto_approve": ("auto_approve: true", "{}"),
    "immune": (
        rules("ask: t", top="auto_approve: true"),
        rules("{ask: t, immune: true}", top="auto_approve: true"),
    ),
    "observe": (rules("deny: t", top="mode: observe"), rules("deny: t")),
    "immune deny": (
        rules("deny: t", top="mode: observe"),
        rules("{deny: t, immune: true}", top="mode: observe"),
    ),
    "default gate": (OPEN + "safety_gates: {remove: dotenv}", OPEN),
    "own files": (OPEN + "safety_gates: {remove: tipstaff}", OPEN),
    "gate added": (OPEN, OPEN + "safety_gates: {add: [{path: ./keys/**}]}"),
    "gate made firmer": (
        OPEN + "safety_gates: {add: [{path: ./k/a/**, verdict: ask, access: write}]}",
        OPEN + "safety_gates: {add: [{path: ./k/**}]}",
    ),
    "gate on searches": (
        OPEN + "safety_gates: {add: [{path: ./k/a, named_only: true}]}",
        OPEN + "safety_gates: {add: [{path: ./k/a}]}",
    ),
    "harmless function": (
        rules("{allow: q, when: {s: {sql: read}}}", top="tools: {q: {sql: s, harmless_functions: [f, g]}}"),
        rules("{allow: q, when: {s: {sql: read}}}", top="tools: {q: {sql: s, harmless_functions: f}}"),
    ),
    "harmless function beside inference": (
        rules("{allow: run_sql, when: {sql: {sql: read}}}", top="tools: {run_sql: {harmless_functions: f}}"),
        rules("{allow: run_sql, when: {sql: {sql: read}}}"),
    ),
    "exempt value": (OPEN + "classification: {exempt: {values: Tr0ub4dor-horse-9}}", OPEN),
    "label added": (OPEN, LABEL % "{paths: ./hr/**, action: block}"),
    "label redacts": (OPEN, LABEL % "{paths: ./hr/**, action: redact}"),
    "label widened": (LABEL % "{paths: ./hr/a/**, action: ask}", LABEL % "{paths: ./hr/**, action: ask}"),
    "label on a table": (OPEN, LABEL % "{tables: pay, action: block}"),
    "outward": (LABEL % "{paths: ./hr/**, outward: ask}", LABEL % "{paths: ./hr/**, outward: block}"),
    "unlabelled": (OPEN, OPEN + "classification: {unlabelled: ask}"),
    "classification mode": (OPEN + "classification: {mode: audit}", OPEN),
    "secrets": (OPEN + "classification: {detect: {secret: allow}}", OPEN),
    **{
        kind: (OPEN, OPEN + f"classification: {{detect: {{{kind}: redact}}}}")
        for kind in ("credit_card", "iban", "national_id", "email", "phone")
    },
    "pattern": (OPEN, OPEN + r"classification: {patterns: {ticket: 'T-\d{4}'}}"),
    "trusted value": (OPEN + "trusted_values: [docs.example]", OPEN),
    "recipients": (OPEN + "tools: {mail: {}}", OPEN + "tools: {mail: {recipients: to}}"),
    "untrusted": (OPEN + "tools: {inbox: {}}", OPEN + "tools: {inbox: {returns: untrusted}}"),
    "spin": (OPEN + "spin: {repeats: 5}", OPEN),
    "spin exemption": (OPEN + "spin: {exempt: poll}", OPEN),
    "denial limit": ("denial_limit: null", "{}"),
    "denial scope": tuple(when("allow", "{lte: 100}", top) for top in ("denial_scope: asks", "")),
    "denial scope of an ask": tuple(when("ask", "{gt: 1}", OPEN + top) for top in ("denial_scope: asks", "")),
}

EQUALS = {
    "reordered": (rules("allow: a", "deny: b", "ask: c"), rules("ask: c", "deny: b", "allow: a")),
    "split": (rules("allow: [a, B]"), rules("allow: A", "allow: b")),
    "reason and priority": (rules("deny: a"), rules("{deny: a, reason: No., priority: 3}")),
    "commands split": (
        rules("{allow: t, when: {c: {command: [ls *, pwd]}}}"),
        rules("{allow: t, when: {c: {command: ls *}}}", "{allow: t, when: {c: {command: pwd}}}"),
    ),
    "denies split": (
        when("deny", "[x, y]", OPEN),
        rules("{deny: t, when: {a: x}}", "{deny: t, when: {a: y}}", top=OPEN),
    ),
    "colon form": (rules("allow: Bash(git add:*)"), rules("allow: Bash(git add *)")),
    "list for rule": ("global_deny_tools: [a]", rules("deny: a")),
    "allow under a deny": (rules("deny: a*"), rules("deny: a*", "allow: ab")),
    "ask for tier": (rules("ask: t"), "tier: supervised"),
    "same regex": (
        when("allow", "{regex: 'a+'}"),
        rules("{allow: T, when: {a: {regex: 'a+'}}, priority: 1}"),
    ),
    "ask above for allow below": (
        rules("allow: t", "{ask: t, when: {a: {gt: 100}}}"),
        when("allow", "{lte: 100}"),
    ),
    "built-in recipients": (OPEN, OPEN + "tools: {send_email: {recipients: [to, cc]}}"),
    "timeout": ("approvals: {timeout: 5}", "approvals: {timeout: 9}"),
}


@pytest.fixture
def diff(app):
    def compare(old, new, *options):
        return tipstaff("diff", write("old.yaml", old), write("new.yaml", new), *options)

    return compare


SAFE = {"result": "equal or tighter", "widenings": [], "undecided": []}


@pytest.mark.parametrize("name", TIGHTENINGS)
@pytest.mark.slow
def test_a_tightening_passes_and_its_reverse_shows_a_call(diff, name):
    loose, tight = TIGHTENINGS[name]
    forward, back = diff(loose, tight, "--json"), diff(tight, loose, "--json")
    assert (forward.code, forward.json) == (0, SAFE)
    assert (back.code, back.json["result"]) == (1, "looser"), back.out
    for shown in back.json["widenings"]:
        if not (shown["after"] or shown["untrusted"] or name == "own files"):
            for side in ("old", "new"):
                governor = Governor.from_file(f"{side}.yaml", state="memory")
                governor.session("s", context=shown["context"])
                decision = governor.check(shown["tool"], shown["args"], shown["agent"], "s", shown["plugin"])
                assert decision.verdict == shown[side]["verdict"]


@pytest.mark.parametrize("name", EQUALS)
def test_another_spelling_passes_both_ways(diff, name):
    one, other = EQUALS[name]
    assert (diff(one, other, "--json").json, diff(other, one, "--json").json) == (SAFE, SAFE)


def test_each_widening_is_shown_with_both_verdicts(diff):
    old = rules("{allow: refund, when: {amount: {lte: 100}}}", "deny: wipe")
    ran = diff(old, rules("{allow: refund, when: {amount: {lte: 500}}}"))
    assert (ran.code, ran.out.splitlines()) == (
        1,
        [
            'looser: refund {"amount": 500}',
            "  was    ask (no rule matches, and the agent has no tier, at default)",
            '  now    allow (allow: refund when {"amount": {"lte": 500}}, at new.yaml:3)',
            "",
            "looser: wipe {}",
            "  was    deny (deny: wipe, at old.yaml:4)",
            "  now    ask (no rule matches, and the agent has no tier, at default)",
            "",
            "new.yaml is looser than old.yaml: 2 widenings.",
        ],
    )


def calls(ran):
    return [(shown["tool"], shown["args"]) for shown in ran.json["widenings"]]


def test_two_allows_that_share_a_shell_line_are_a_widening(diff):
    apart = "{allow: t, when: {c: {command: %s, glob: '*'}}}"
    shared = "{allow: t, when: {c: {command: %s}}}"
    ran = diff(rules(apart % "ls", apart % "pwd"), rules(shared % "ls", shared % "pwd"), "--json")
    assert calls(ran)[0] == ("t", {"c": "ls && pwd"})


def test_joining_two_allows_lets_a_mixed_list_through(diff):
    apart = rules("{allow: t, when: {a: x}}", "{allow: t, when: {a: y}}")
    [(_, args)] = calls(diff(apart, when("allow", "[x, y]"), "--json"))
    assert sorted(args["a"]) == ["x", "y"]


@pytest.mark.parametrize("address", ["eve@b.example", "'pat@a.example, eve@b.example'", "pat"])
def test_an_address_outside_the_old_glob_is_a_widening(diff, address):
    ran = diff(when("allow", "{glob: '*@a.example'}"), when("allow", address), "--json")
    assert calls(ran) == [("t", {"a": address.strip("'")})]


def test_naming_a_steering_option_is_wider_than_the_star(diff):
    ran = diff(rules("allow: Bash(find *)"), rules("allow: Bash(find ./tmp -delete)"), "--json")
    assert calls(ran) == [("bash", {"command": "find ./tmp -delete"})]


def test_a_link_that_leads_out_of_the_old_folder_is_a_widening(diff, app):
    (app / "notes").mkdir()
    os.symlink("../private", app / "notes" / "more")
    ran = diff(when("allow", "{path: ./notes/**}"), when("allow", "{path: ./notes/more/**}"), "--json")
    assert calls(ran) == [("t", {"a": "private/x"})]


def test_a_deny_also_holds_behind_a_servers_prefix(diff):
    old = rules("allow: mcp__git", "deny: push", top="tier: restricted")
    assert calls(diff(old, rules("allow: mcp__git", top="tier: restricted"), "--json")) == [
        ("mcp__git__push", {})
    ]


def test_an_exempt_path_shows_more_and_its_removal_ends_an_ask(diff):
    exempt = OPEN + "classification: {exempt: {paths: ./locales/**}}"
    assert calls(diff(OPEN, exempt, "--json")) == [("read_file", {"file_path": "locales/x"})]
    assert [tool for tool, _ in calls(diff(exempt, OPEN, "--json"))] == ["copy_file"]


def test_a_profile_that_ends_inference_is_not_harmless_beside_a_root(diff):
    old, new = (OPEN + f"tools: {{load: {{root: .{more}}}}}" for more in ("", ", returns: untrusted"))
    assert diff(old, new, "--json").json["result"] == "looser"


def test_naming_a_host_spares_it_the_crossover_ask(diff):
    ran = diff(rules("allow: WebFetch"), rules("allow: WebFetch(domain:a.example)"), "--json")
    assert [(shown["args"], shown["untrusted"]) for shown in ran.json["widenings"]] == [
        ({"url": "https://a.example/"}, True)
    ]


ORG = "org: {id: acme, bundle: ./absent.bundle, public_key: ./absent.pub}"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (when("allow", "{regex: '(a|b)+'}"), when("allow", "{regex: '[ab]+'}"), "nor is one ruled out"),
        ("{}", ORG, "`org` has changed"),
        ("{}", "providers: {disable: [freeze]}", "`providers` has changed"),
        ("{}", "approvals: {via: queue}", "gains queue"),
        (rules("{deny: t, immune: true}", top=ORG), rules("deny: t", top=ORG), "if the org allows the tool"),
        (OPEN, OPEN + "auto_approve: true", "asks of providers"),
        (rules("{deny: t, agents: 'a?'}"), "{}", "only `*` is understood"),
    ],
)
def test_what_is_not_shown_is_undecided(diff, old, new, said):
    ran = diff(old, new)
    assert ran.code == 1
    assert any(line.startswith("cannot decide: ") and said in line for line in ran.out.splitlines()), ran.out


def test_a_key_that_it_does_not_know_is_undecided(diff, monkeypatch):
    monkeypatch.setitem(diff_settings.UNDERSTOOD, "RuleSettings", "allow ask deny")
    ran = diff(rules("deny: a"), rules("{deny: a, priority: 1}"), "--json")
    assert (ran.code, ran.json["result"]) == (1, "undecided")


def test_only_the_org_and_the_providers_are_beyond_it():
    understood = diff_settings.UNDERSTOOD["PolicySettings"].split()
    assert set(PolicySettings.model_fields).symmetric_difference(understood) == {"org", "providers"}


def test_the_old_policy_may_lie_in_another_checkout(app):
    policy = rules("allow: Read(./docs/**)", top=OPEN + "agents: {bot: {skills: s}}\nskills: {s: ./s}")
    for folder, tools in (("base", "Read"), (".", "Read Write")):
        write(f"{folder}/p.yaml", policy)
        write(f"{folder}/s/SKILL.md", f"---\nallowed-tools: {tools}\n---\n")
    assert calls(tipstaff("diff", "base/p.yaml", "p.yaml", "--json")) == [("write", {})]


def test_a_skill_that_is_dropped_is_no_longer_guarded(diff, app):
    write("s/SKILL.md", "")
    [(tool, args)] = calls(diff(OPEN + "skills: {s: ./s}", OPEN, "--json"))
    assert (tool, list(args.values())) == ("write_file", [f"{app}/s/SKILL.md"])


def test_many_edits_to_one_tool_are_decided_and_a_few_shown(diff):
    def policy(tail):
        return rules(*(f"allow: Read(./{number}/{tail})" for number in range(40)))

    assert diff(policy("**"), policy("a/**"), "--json").json == SAFE
    widened = diff(policy("a/**"), policy("**"), "--json").json
    assert (len(widened["widenings"]), len(widened["undecided"])) == (25, 1)


def test_local_state_neither_sways_it_nor_is_touched(diff, app, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_STATE", f"sqlite:///{app}/state.db")
    write(".tipstaff/agents.yaml", "global_deny_tools: ['*']")
    assert calls(diff("{}", rules("allow: t"), "--json")) == [("t", {})]
    assert not (app / "state.db").exists()


def test_bad_input_exits_2(diff):
    assert diff("{}", "rulez: []") == (2, "", "new.yaml:1: unknown key 'rulez'; did you mean 'rules'?\n")
    assert tipstaff("diff", "absent.yaml", "old.yaml").code == 2
