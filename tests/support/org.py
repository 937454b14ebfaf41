"""An org with its own keys, which signs bundles from plain data."""

import time
from pathlib import Path

from tipstaff._files.yaml import Document
from tipstaff._org import bundle, keys
from tipstaff._org.document import OrgDocument


class Org:
    def __init__(self, folder, id="acme"):
        self.folder, self.id, self.serial = Path(folder), id, 0
        self.key = keys.generate(self.folder)
        self.bundle, self.public_key = self.folder / "org.bundle", self.folder / "org.pub"

    def signed(self, content=None, **more):
        """A bundle's text. The id, the next serial and a far expiry are filled in."""
        data = {"org": self.id, "serial": self.serial + 1, "expires": "2999-01-01", **(content or {}), **more}
        self.serial = data["serial"]
        return bundle.sign(Document(data, "org.yaml").validate(OrgDocument), [self.key])

    def publish(self, content=None, **more):
        self.bundle.write_text(self.signed(content, **more))

    def section(self, **more):
        """The policy's `org:` section."""
        paths = {"bundle": str(self.bundle), "public_key": str(self.public_key)}
        return {"id": self.id, **paths, "device": "laptop-7", **more}


def signed_org(folder, content=None):
    """Sign `content` into `folder` with new keys, and give the policy's `org:` section."""
    org = Org(folder)
    org.publish(content)
    return org.section()


def eventually(condition, seconds=20):
    """The first true value of `condition()`, which background work is about to bring."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def runs(governor, tool, args=None, **who):
    """True if the tool really ran, or else the decision that stopped it."""
    from tipstaff import ToolDenied

    ran = []
    try:
        governor.call(tool, lambda **_: ran.append(tool), args or {}, **who)
    except ToolDenied as denied:
        assert not ran
        return denied.decision
    return ran == [tool]


def step(governor, tool, args=None, **who):
    """`ran`, or the step that stopped the call."""
    outcome = runs(governor, tool, args, **who)
    return "ran" if outcome is True else outcome.step
