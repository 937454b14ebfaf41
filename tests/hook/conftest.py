import pytest

from tests.support.claude_code import ClaudeCode
from tests.support.postgres import postgres_server, postgres_url
from tests.support.stores import durable_url

__all__ = ["durable_url", "postgres_server", "postgres_url"]


@pytest.fixture
def claude(app, monkeypatch):
    """Makes a Claude Code whose project is the scratch folder, with this policy."""
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(app))

    def make(policy, *flags, **fields):
        if policy is not None:
            (app / "tipstaff.yaml").write_text(policy)
        return ClaudeCode(app, flags, **fields)

    return make
