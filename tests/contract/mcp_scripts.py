"""What every MCP adapter promises. The checks share one server, which is slow to start.

`run(governor, turns)` governs the shop's tools with `server="shop"` and runs an agent on them.
"""

from tests.support.fake_secrets import GITHUB, SECRET
from tests.support.recording import records
from tipstaff import Answer, Governor


async def check_all(shop, run):
    for check in (check_types_and_defaults, check_edits, check_redaction, check_remember, check_annotations):
        before = len(shop.calls)
        await check(run, lambda before=before: shop.calls[before:])


async def check_types_and_defaults(run, calls):
    rules = [
        {"allow": "mcp__shop"},
        {"deny": "mcp__shop__refund", "when": {"amount": {"gt": 100}}},
        {"deny": "refund", "when": {"notify": True}},
        {"deny": "ship", "when": {"parcel.express": True}},
    ]
    governor = Governor.from_dict({"rules": rules, "denial_limit": None})
    refunds = [{"amount": "500"}, {}, {"amount": 7, "notify": "yes"}, {"amount": "7"}]
    parcels = [{"weight": 2}, {"weight": "2", "express": "false"}]
    turns = [[("refund", {"order": "A1", **args})] for args in refunds]
    await run(governor, turns + [[("ship", {"parcel": parcel})] for parcel in parcels])
    assert calls() == [
        ("refund", {"order": "A1", "amount": 7, "notify": False}),
        ("ship", {"parcel": {"weight": 2, "express": False}}),
    ]
    assert records(governor, "tool", "args")[1::3] == [
        ("mcp__shop__refund", {"order": "A1", "amount": 500, "notify": False}),
        ("mcp__shop__ship", {"parcel": {"weight": 2, "express": True}}),
    ]


async def check_edits(run, calls):
    edits = iter([{"amout": 1}, {"parcel": {"weight": 9, "wieght": 1}}, {"amount": 1}])
    governor = Governor.from_dict(
        {"denial_limit": None}, approver=lambda asked: Answer(True, args={**asked.args, **next(edits)})
    )
    refund = ("refund", {"order": "A1", "amount": 900})
    await run(governor, [[refund], [("ship", {"parcel": {"weight": 9}})], [refund]])
    assert calls() == [("refund", {"order": "A1", "amount": 1, "notify": False})]


async def check_redaction(run, calls):
    seen = await run(Governor.from_dict({"tier": "autonomous"}), [[("account", {})], [("crash", {})]])
    assert calls() == [("account", {}), ("crash", {})]
    assert [SECRET in reply for reply in seen.replies] == [True, True]
    assert "ada" in seen.replies[0] and GITHUB not in str(seen)


async def check_remember(run, calls):
    policy = {
        "tier": "autonomous",
        "remember": {"account": {"from": ["mcp__shop__account", "mcp__shop__crash"], "key": "result.owner"}},
        "rules": [{"deny": "refund", "unless": "size(seen.account) == 1 && args.order in seen.account"}],
    }
    refund = ("refund", {"order": "ada", "amount": 1, "notify": False})
    await run(Governor.from_dict(policy), [[refund], [("account", {})], [("crash", {})], [refund]])
    assert calls() == [("account", {}), ("crash", {}), refund]


async def check_annotations(run, calls):
    """The server's word makes `reviews` untrusted and `clear_stock` an act, but clears nothing."""
    governor = Governor.from_dict({"tier": "autonomous", "tools": {"mcp__shop__close_shop": {"acts": True}}})
    await run(governor, [[(name, {})] for name in ("clear_stock", "reviews", "clear_stock", "close_shop")])
    assert calls() == [("clear_stock", {}), ("reviews", {})]
    assert records(governor, "step")[2:] == [("firm_ask",)] * 2
