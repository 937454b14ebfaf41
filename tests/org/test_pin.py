import pytest

from tests.support.org import Org, step
from tipstaff import Governor, PolicyError
from tipstaff._org import opening

OPEN = {"tier": "autonomous"}


@pytest.fixture
def pin(org):
    org.publish(tool_denies=[{"tool": "wipe", "action": "deny"}])
    path = org.folder / "pin.yaml"
    path.write_text("id: acme\nbundle: org.bundle\npublic_key: org.pub\n")
    return path


def test_a_policy_with_no_org_key_is_still_in_the_pinned_org(pin, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_ORG", str(pin))
    governor = Governor.from_dict(OPEN)
    assert (step(governor, "wipe"), step(governor, "search")) == ("org_deny", "ran")
    assert step(governor, "write_file", {"file_path": str(pin)}) == "floor"


def test_the_system_file_beats_the_environment(app, pin, monkeypatch):
    monkeypatch.setattr(opening, "SYSTEM_PIN", str(pin))
    monkeypatch.setenv("TIPSTAFF_ORG", str(app / "mine.yaml"))
    assert step(Governor.from_dict(OPEN), "wipe") == "org_deny"


def test_a_policy_cannot_swap_in_a_key_of_its_own(app, pin, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_ORG", str(pin))
    impostor = Org(app / "mine")
    impostor.publish(serial=99)
    with pytest.warns(UserWarning, match="pins the org"):
        governor = Governor.from_dict({**OPEN, "org": impostor.section()})
    assert step(governor, "wipe") == "org_deny"


def test_a_policy_that_names_another_org_fails_to_load(org, pin, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_ORG", str(pin))
    with pytest.raises(PolicyError, match="pinned to org 'acme', but the policy names 'globex'"):
        Governor.from_dict({"org": org.section(id="globex")})


def test_a_pin_that_cannot_be_read_is_an_error(app, monkeypatch):
    monkeypatch.setenv("TIPSTAFF_ORG", "absent.yaml")
    with pytest.raises(PolicyError, match=r"absent.yaml: cannot be read.*pins the org"):
        Governor.from_dict(OPEN)
