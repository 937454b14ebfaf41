import pytest

from tests.support.claude_code import ClaudeCode


@pytest.fixture
def claude(app, monkeypatch):
    """Makes a Claude Code whose project is the scratch folder, with this policy."""
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(app))

    def make(policy, *flags, **fields):
        if policy is not None:
            (app / "tipstaff.yaml").write_text(policy)
        return ClaudeCode(app, flags, **fields)

    return make
