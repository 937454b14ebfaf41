"""The ladder as the docs give it: slow, obvious, and sharing no code with the engine."""

from fnmatch import fnmatchcase

TIERS = {"restricted": "deny", "supervised": "ask", "autonomous": "allow"}


def names(pattern, tool):
    return fnmatchcase(tool.lower(), pattern.lower())


def any_names(patterns, tool):
    return any(names(pattern, tool) for pattern in patterns)


def matches(rule, call):
    if not names(rule["tool"], call["tool"]):
        return False
    if not rule.get("big"):
        return True
    amount = call["args"].get("amount")
    return rule["verdict"] != "allow" if amount is None else amount > 100


def model(world, call):
    """The verdict, the step, and what then happens to the call."""
    tool, supplied, plugin, scope = call["tool"], call["plugin"] == "crm", world["plugin"], world["scope"]
    has_org = world["org"] != "none"
    valid = world["org"] == "valid"
    forbid = world["forbid"] if valid else []

    def matching(rules, verdict):
        return [rule for rule in rules if rule["verdict"] == verdict and matches(rule, call)]

    org = world["org_rules"] if valid else []
    org_allow = any(rule["tool"].lower() == tool.lower() for rule in org if rule["verdict"] == "allow")
    denies, provided_denies = matching(world["rules"], "deny"), matching(world["provider"], "deny")
    asks, allows = (matching(world["rules"] + world["provider"], verdict) for verdict in ("ask", "allow"))
    gate_asks = call["args"].get("file_path") == "guarded/a"

    paused = world["paused"] in ("switch", "disabled") or (world["paused"] == "org" and valid)
    undeclared = (
        not world["listed"]
        or (world["skill"] is not None and not any_names(world["skill"], tool))
        or (supplied and plugin["allowed"] is not None and not any_names(plugin["allowed"], tool))
    )
    floor = call["args"].get("command") == "rm -rf /"
    org_deny = (has_org and not valid) or bool(matching(org, "deny"))
    immune_deny = any_names(plugin["denied"], tool) or any(
        rule["immune"] for rule in denies + provided_denies
    )
    by_name = (
        any(not rule["big"] for rule in denies)
        or any_names(scope["deny_tools"], tool)
        or (scope["allowed_tools"] is not None and not any_names(scope["allowed_tools"], tool))
    )
    deny = (
        immune_deny
        or bool(provided_denies)
        or any(rule["big"] for rule in denies)
        or (scope["deny_network"] and "url" in call["args"])
        or (by_name and not org_allow)
    )
    immune_ask = bool(matching(org, "ask")) or any(rule["immune"] for rule in asks)
    baseline = None
    if supplied and plugin["autonomy"] == "autonomous":
        baseline = "allow" if tool.lower() in (plugin["allowed"] or []) else None
    elif supplied and plugin["autonomy"]:
        baseline = "ask"

    ladder = [
        ("paused", paused and "deny"),
        ("undeclared", undeclared and "deny"),
        ("rate_limit", call["refused"] and "deny"),
        ("floor", floor and "deny"),
        ("org_deny", org_deny and "deny"),
        ("deny", deny and "deny"),
        ("firm_ask", (immune_ask or any(rule["big"] for rule in asks)) and "ask"),
        ("org_allow", org_allow and "allow"),
        ("plugin", baseline),
        ("ask", asks and "ask"),
        ("allow", allows and "allow"),
        ("tier", TIERS.get(world["tier"])),
        ("default", "ask"),
    ]
    step, verdict = next((step, verdict) for step, verdict in ladder if verdict)
    if gate_asks and verdict != "deny":
        step, verdict = "firm_ask", "ask"
    immune_ask = immune_ask or gate_asks
    if verdict == "ask" and world["auto_approve"] and "auto_approve" not in forbid and not immune_ask:
        step, verdict = "auto_approve", "allow"
    if not world["observe"] or "observe" in forbid:
        return verdict, step, verdict
    return (
        verdict,
        step,
        "deny" if paused or floor or org_deny or immune_deny else "ask" if immune_ask else "allow",
    )
