"""Follows docs/guides/fleet.md. Its policy needs a console, so the docs' own test cannot run it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.browser import follow, move_on
from tests.support.console import DEVICE
from tests.support.pages import ROOT, blocks

GUIDE = blocks((ROOT / "docs/guides/fleet.md").read_text())


@pytest.mark.slow
def test_the_agent_prints_what_the_guide_shows(page, console, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    shutil.copy(console.folder / "org.pub", shop)
    for block in GUIDE:
        if block.file:
            (shop / block.file).write_text(block.text.replace("http://127.0.0.1:8400", console.url))
    at_first, under_the_rule, when_paused = (
        block.text.splitlines() for block in GUIDE if block.text.startswith("Amount: ")
    )

    with subprocess.Popen(
        [sys.executable, "-u", "agent.py"],
        cwd=shop,
        env=os.environ | {"TIPSTAFF_DEVICE_TOKEN": DEVICE},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as agent:

        def type_in(shown):
            for typed, answer in zip(shown[::2], shown[1::2], strict=True):
                print(typed.removeprefix("Amount: "), file=agent.stdin, flush=True)
                assert agent.stdout.readline() == f"Amount: {answer}\n"

        type_in(at_first)
        console.agent("checkout-bot", state="running")

        follow(page.get_by_role("link", name="Rules"))
        page.get_by_label("Tool", exact=True).fill("refund")
        page.get_by_label("Reason").fill("Refunds over 500 go through finance.")
        page.get_by_role("button", name="Add a condition").click()
        page.get_by_label("When the argument").fill("amount")
        page.locator("[name=test]").select_option(label="is more than")
        page.get_by_label("Value").fill("500")
        move_on(page)
        page.get_by_role("button", name="Add rule").click()
        page.get_by_role("button", name="Undo").wait_for()
        console.agent("checkout-bot", current=True)
        type_in(under_the_rule)

        follow(page.get_by_role("link", name="Agents"))
        page.get_by_role("switch").click()
        console.agent("checkout-bot", state="paused")
        type_in(when_paused)

        agent.communicate("\n")
    assert agent.returncode == 0
