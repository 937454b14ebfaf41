import os

import pytest


def missing(what):
    """Skip a test that needs an absent program. CI installs them all, so there it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)
