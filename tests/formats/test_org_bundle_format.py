from pathlib import Path

from tests.support.org import step
from tipstaff import Governor


def test_a_bundle_of_format_1_still_governs(app):
    """The sample is never signed again: every later version must accept it as it is."""
    here = Path(__file__).parent
    org = {"id": "acme", "bundle": str(here / "org-v1.bundle"), "public_key": str(here / "org-v1.pub")}
    policy = {"tier": "supervised", "auto_approve": True, "global_deny_tools": ["post"]}
    governor = Governor.from_dict({**policy, "org": {**org, "device": "laptop-7"}})
    assert [
        step(governor, "post", agent="checkout-bot"),
        step(governor, "post", agent="rogue-bot"),
        step(governor, "deploy_site", {"env": "prod"}),
        step(governor, "deploy_site", {"env": "dev"}),
        step(governor, "pay"),
        step(governor, "export", session="s1"),
    ] == ["ran", "paused", "org_deny", "tier", "firm_ask", "org_deny"]
