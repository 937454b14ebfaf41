import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.console import ADMIN
from tipstaff._console.access import Brake


@pytest.mark.slow
def test_the_api_keeps_to_its_description(serve, monkeypatch):
    console = serve(state="memory")
    monkeypatch.setattr(Brake, "LONGEST_SECONDS", 0)
    monkeypatch.setattr("tipstaff._console.routes.devices._LONGEST_WAIT", 0)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{console.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {ADMIN}", "--seed", "1", "--max-examples", "10"]
    command += ["--phases", "examples,coverage,fuzzing", "--request-timeout", "60"]
    # A schema cannot say that an allow names one tool, so some requests that fit it are rightly refused.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
