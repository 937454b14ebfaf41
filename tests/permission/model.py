"""The ladder and the budgets as the docs give them: slow, obvious, and sharing no code with the engine."""

from fnmatch import fnmatchcase
from fractions import Fraction

TIERS = {"restricted": "deny", "supervised": "ask", "autonomous": "allow"}
# What each expression gives for a call. A KeyError is doubt.
EXPRESSIONS = {
    "args.amount < 100": lambda call: call["args"]["amount"] < 100,
    "args.url != ''": lambda call: call["args"]["url"] != "",
    "has(args.file_path)": lambda call: "file_path" in call["args"],
    "tool == 'pay'": lambda call: call["tool"] == "pay",
}


def names(pattern, tool):
    return fnmatchcase(tool.lower(), pattern.lower())


def any_names(patterns, tool):
    return any(names(pattern, tool) for pattern in patterns)


def passes(rule, keyword, call):
    try:
        return rule[keyword] is None or EXPRESSIONS[rule[keyword]](call) == (keyword == "if")
    except KeyError:
        return rule["verdict"] != "allow"


def is_on_arguments(rule):
    return bool(rule["big"] or rule["if"] or rule["unless"])


def matches(rule, call):
    if not (names(rule["tool"], call["tool"]) and passes(rule, "if", call) and passes(rule, "unless", call)):
        return False
    if not rule.get("big"):
        return True
    amount = call["args"].get("amount")
    return rule["verdict"] != "allow" if amount is None else amount > 100


def as_list(value):
    return value if isinstance(value, list) else [value]


def charges(budget, call):
    """The keys that the call would charge, and by how much. None stands for what cannot be read."""
    args = call["args"]
    if not names(budget["tools"], call["tool"]) or not any_names(budget.get("agents", "*"), call["agent"]):
        return [], 0
    if "when" in budget and args.get("currency", "EUR") != "EUR":
        return [], 0
    values = {"all": "all", "args.to": args.get("to"), "agent": call["agent"], "session": call["session"]}
    keys = [()]
    for name in budget.get("per", ["session"]):
        keys = [(*key, to and to.strip().lower()) for key in keys for to in as_list(values[name])]
    amount = args.get("amount", -1) if "sum" in budget else 1
    return keys, Fraction(str(amount)) if amount >= 0 else None


def overrun(budget, call, earlier=()):
    """The budget's verdict where the call is over it. `earlier` are the calls that have run."""
    keys, amount = charges(budget, call)
    window = float(budget.get("within", "infs")[:-1])
    counted = [charges(budget, each) for each in earlier if call["time"] - each["time"] < window]
    for key in keys:
        total = sum(spent * its_keys.count(key) for its_keys, spent in counted if spent)
        if amount is None or None in key or total + amount * keys.count(key) > Fraction(str(budget["max"])):
            return budget["over"]
    return None


def model(world, call):
    """The verdict, the step, and what then happens to the call. `refused` says that its tool is locked."""
    if call["refused"] and world["denial_scope"] == "asks":
        unlocked = model(world, {**call, "refused": False})
        if unlocked[0] != "ask":
            return unlocked
    verdict, step, effect, observing = by_the_ladder(world, call)
    over = world["budget"] and overrun(world["budget"], {**call, "agent": "bot", "session": "s"})
    if over and verdict != "deny":
        verdict, step, effect = over, "deny" if over == "deny" else "firm_ask", effect if observing else over
    if over and "approvers" in world["budget"] and effect == "allow":
        effect = "ask"
    if world["requester"] == "unknown":
        verdict, step = ("deny", "deny") if verdict == "ask" else (verdict, step)
        effect = "deny" if effect == "ask" else effect
    return verdict, step, effect


def approvers(world, call):
    """Every `approvers` that a call which asks must meet."""
    rules = [rule for rule in world["rules"] if rule["verdict"] == "ask" and matches(rule, call)]
    is_over = world["budget"] and overrun(world["budget"], {**call, "agent": "bot", "session": "s"})
    return [each["approvers"] for each in rules + [world["budget"]] * bool(is_over) if each.get("approvers")]


def is_approved(needs, people):
    """`people` gives the groups of each who said yes."""
    return all(
        sum("group" not in need or need["group"] in groups for groups in people.values())
        >= need.get("count", 1)
        for need in needs
    )


def by_the_ladder(world, call):
    """The same without budgets, and whether observe mode is on."""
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
        not all(map(is_on_arguments, denies))
        or any_names(scope["deny_tools"], tool)
        or (scope["allowed_tools"] is not None and not any_names(scope["allowed_tools"], tool))
    )
    deny = (
        immune_deny
        or bool(provided_denies)
        or any(map(is_on_arguments, denies))
        or (scope["deny_network"] and "url" in call["args"])
        or (by_name and not org_allow)
    )
    immune_ask = bool(matching(org, "ask")) or any(rule["immune"] or rule.get("approvers") for rule in asks)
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
        ("firm_ask", (immune_ask or any(map(is_on_arguments, asks))) and "ask"),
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
        return verdict, step, verdict, False
    return (
        verdict,
        step,
        "deny" if paused or floor or org_deny or immune_deny else "ask" if immune_ask else "allow",
        True,
    )
