"""Each extra alone, installed outside the checkout. These reach the package index: `make test-installs`."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.installs, pytest.mark.timeout(1200)]

CHECKOUT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv", "--quiet")
FRAMEWORKS = ("langchain", "llamaindex", "autogen", "pydantic_ai", "openai_agents", "agent_framework")

CORE = """
import sys
from tipstaff import Governor
governor = Governor.from_file("tipstaff.yaml")
print(governor.call("read_file", lambda file_path: "ran", {"file_path": "a"}), governor.check("Bash", {"command": "rm -rf /"}).step)
"""
PROVIDED = """
from langchain_community.agent_toolkits import FileManagementToolkit
from langchain_core.tools import tool
from tipstaff_langchain import govern

@tool
def deploy(env: str) -> str:
    "Deploys."
    open("deployed-" + env, "w").close()
    return "done"

tools = {t.name: t for t in govern([deploy, *FileManagementToolkit(root_dir=".").get_tools()], "open.yaml")}
for name, args in [("deploy", {"env": "prod"}), ("deploy", {"env": "dev"}), ("write_file", {"file_path": "deployed-note", "text": "x"})]:
    tools[name].invoke({"type": "tool_call", "id": "1", "name": name, "args": args})
"""


def extra(framework):
    return f"tipstaff[{framework.replace('_', '-')}]"


def run(*command, cwd, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=CHECKOUT)
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(params=["wheel", "git"])
def origin(request):
    return request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{CHECKOUT.as_uri()}"


@pytest.fixture
def install(tmp_path):
    def into_a_new_environment(*requirements):
        run(*UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
        run(*UV, "pip", "install", "--python", "env", *requirements, cwd=tmp_path)
        return tmp_path / "env/bin/python"

    yield into_a_new_environment
    shutil.rmtree(tmp_path / "env")


def test_the_core_works_alone_and_each_integration_names_its_extra(origin, install, tmp_path):
    python = install(f"tipstaff @ {origin}")
    run(python.with_name("tipstaff"), "init", cwd=tmp_path)
    assert "explain" in run(python.with_name("tipstaff"), "--help", cwd=tmp_path)
    assert run(python, "-c", CORE, cwd=tmp_path) == "ran floor\n"
    for name in FRAMEWORKS:
        failed = subprocess.run([python, "-c", f"import tipstaff_{name}"], text=True, capture_output=True)
        assert extra(name) in failed.stderr
    gateway = [python.with_name("tipstaff"), "mcp", "--server", "a", "--", "true"]
    assert "tipstaff[mcp]" in subprocess.run(gateway, cwd=tmp_path, text=True, capture_output=True).stderr


@pytest.mark.parametrize(
    ("name", "model_client", "shown"),
    [
        ("langchain", [], "Refunded 150.00 for order A-2"),
        ("llamaindex", [], "Tipstaff denied"),
        ("autogen", ["autogen-ext"], "Tipstaff denied"),
        ("pydantic_ai", [], "Tipstaff denied"),
        ("openai_agents", [], "Tipstaff denied"),
        ("agent_framework", [], "Tipstaff denied"),
    ],
    ids=FRAMEWORKS,
)
def test_each_frameworks_example_runs_on_its_extra(name, model_client, shown, origin, install, tmp_path):
    python = install(f"{extra(name)} @ {origin}")
    run(python, "-c", f"from tipstaff_{name} import govern", cwd=tmp_path)
    if model_client:
        run(*UV, "pip", "install", "--python", "env", *model_client, cwd=tmp_path)
    example = shutil.copy(CHECKOUT / "examples" / f"{name}_agent.py", tmp_path)
    assert shown in run(python, example, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("pydantic_ai", "pydantic-ai>=2.84"),
        ("openai_agents", "openai-agents[litellm,sqlalchemy]"),
        ("agent_framework", "agent-framework>=1.23"),
    ],
)
def test_the_example_runs_beside_the_frameworks_full_package(name, full, wheel, install, tmp_path):
    python = install(f"{extra(name)} @ {wheel}", full)
    example = shutil.copy(CHECKOUT / "examples" / f"{name}_agent.py", tmp_path)
    assert "Tipstaff denied" in run(python, example, cwd=tmp_path)


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("cel", "_rules.cel.expression"),
        ("console", "_console.server"),
        ("mcp", "_mcp.gateway"),
        ("postgres", "_state.postgres"),
        ("otel", "_audit.spans"),
    ],
)
def test_each_other_extra_brings_all_that_it_imports(name, module, wheel, install, tmp_path):
    python = install(f"{extra(name)} @ {wheel}")
    assert "env" in run(
        python, "-c", f"import tipstaff.{module} as module; print(module.__file__)", cwd=tmp_path
    )


@pytest.mark.parametrize("other", ["pydantic-ai>=2.84", "google-adk>=2.17", "agent-framework>=1.23"])
def test_the_extras_resolve_beside_a_framework_that_caps_opentelemetry(other, tmp_path):
    extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (tmp_path / "wanted.txt").write_text(f"tipstaff[{','.join(extras)}] @ {CHECKOUT.as_uri()}\n{other}\n")
    assert "opentelemetry-api==" in run(
        *UV[:-1], "pip", "compile", "--python", sys.executable, "wanted.txt", cwd=tmp_path
    )


def test_a_wrapped_toolkit_obeys_a_third_partys_provider(origin, install, tmp_path):
    python = install(
        f"tipstaff[langchain] @ {origin}", "langchain-community", CHECKOUT / "examples/freeze_provider"
    )
    (tmp_path / "open.yaml").write_text("tier: autonomous\n")
    run(python, "-c", PROVIDED, cwd=tmp_path, CHANGE_FREEZE="1")
    assert sorted(path.name for path in tmp_path.glob("deployed-*")) == ["deployed-dev", "deployed-note"]
