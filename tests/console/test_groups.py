"""Tokens' groups, and a request as the API gives it."""

import pytest

from tests.support.console import ADMIN
from tests.support.org import eventually, runs
from tipstaff import Governor
from tipstaff._console.access import digest
from tipstaff._console.entries import Entries

POLICY = {
    "rules": [{"ask": "refund", "approvers": {"group": "managers", "count": 2}}],
    "approvals": {"via": ["queue"], "timeout": 0},
}


def set_groups(console, name, *groups):
    return console.admin.put(f"/api/admin/tokens/{name}/groups", json={"groups": groups}).status_code


@pytest.mark.parametrize("org", ["acme", None])
def test_a_program_follows_a_request_to_its_end(serve, join, app, org):
    (app / "org").mkdir()
    console = serve(org=org)
    governor = (
        join(console, POLICY) if org else Governor.from_dict(POLICY, state=f"sqlite:///{app}/org/console.db")
    )
    assert runs(governor, "refund") is not True
    [listed] = eventually(lambda: console.get("/api/approvals"))
    path = f"/api/approvals/{listed['id']}"
    assert (listed["status"], listed["needs"]) == ("waiting", [{"group": "managers", "count": 2}])
    assert "admin is not in the group managers" in listed["objection"]
    assert console.admin.post(path, json={"approved": True}).status_code == 403
    ann, bob = (
        console.client(console.token(name, "reviewer", groups=["managers"])) for name in ("ann", "bob")
    )
    assert ann.post(path, json={"approved": True, "groups": ["root"]}).status_code == 422
    assert ann.post(path, json={"approved": True}).status_code == 204
    half = bob.get(path).json()
    assert (half["status"], half["objection"], half["ran"]) == ("waiting", None, None)
    assert half["answers"] == [{"by": "ann", "approved": True, "groups": ["managers"]}]
    assert bob.post(path, json={"approved": True}).status_code == 204
    assert console.get("/api/approvals") == []
    assert runs(governor, "refund") is True
    eventually(lambda: console.get(path)["ran"] and console.records("call")[-1]["ran"])
    done = console.get(path)
    assert (done["status"], done["prospects"]) == ("approved", ["The call ran."])
    assert done["record"] == console.records("call")[-1]["id"]
    assert console.admin.get(f"/api/approvals/{'0' * 12}").status_code == 404
    governor.close()


def test_a_token_of_the_first_release_has_no_groups_until_it_is_given_some(console):
    held = {digest("an-old-token"): {"name": "ann", "role": "reviewer", "created": 1.0}}
    Entries(console.store, "tokens").update("org", lambda _: {"tokens": held})
    assert console.get("/api/admin/tokens")[-1]["groups"] == []
    assert set_groups(console, "ann", " Managers ", "managers", "legal") == 204
    assert console.console.access.holder("an-old-token").groups == ("Managers", "legal")
    assert set_groups(console, "ann") == 204
    assert console.console.access.holder("an-old-token").groups == ()
    console.token("o'neil+ops@acme.example", "admin", groups=["legal"])
    assert [(each["event"], each["by"], each["detail"]) for each in console.records("event")[-3:]] == [
        ("groups_changed", "admin", {"token": "ann", "groups": ["Managers", "legal"], "before": []}),
        ("groups_changed", "admin", {"token": "ann", "groups": [], "before": ["Managers", "legal"]}),
        ("token_issued", "admin", {"token": "o'neil+ops@acme.example", "role": "admin", "groups": ["legal"]}),
    ]


def test_groups_that_cannot_work_are_refused(console):
    device = {"name": "laptops", "role": "device"}
    assert console.admin.post("/api/admin/tokens", json={**device, "groups": ["a"]}).status_code == 422
    console.token(**device)
    console.token("ann", "reviewer", groups=["legal"])
    assert [set_groups(console, name, "a") for name in ("laptops", "admin", "nobody")] == [422, 409, 404]
    for groups in ([" "], ["a,b"], ["a\u202e"], ["a" * 201], map(str, range(51))):
        assert set_groups(console, "ann", *groups) == 422
    assert [each["groups"] for each in console.get("/api/admin/tokens")] == [[], [], [], ["legal"]]


@pytest.mark.parametrize(
    "elsewhere", ["//evil.example", "https://evil.example", f"{'a' * 12}/../..", "a" * 12 + "\n"]
)
def test_an_earlier_releases_link_leads_only_to_a_request_or_home(console, elsewhere):
    signed_in = console.client().post("/sign-in", data={"token": ADMIN, "approval": elsewhere})
    assert signed_in.headers["location"] == "/"


def test_a_wrong_token_does_not_lose_the_way_back(console):
    refused = console.client().post("/sign-in", data={"token": "wrong", "approval": "a" * 12})
    assert f'name="approval" value="{"a" * 12}"' in refused.text
