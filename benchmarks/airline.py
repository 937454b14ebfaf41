"""Replays recorded runs under an airline's rules, and counts those in which a write is refused.

Each line of the file is a run: `run`, `succeeded`, the signed-in `user`, and `calls` with `tool`, `args` and
`result`. A result that starts with `Error` is a failure.
"""

import argparse
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tipstaff import Governor, ToolDenied

POLICY = Path(__file__).with_suffix(".yaml")
NOW = datetime(2024, 5, 15, 15, tzinfo=UTC)
"""The data's own clock. Its times have no zone, so the policy reads them as UTC too."""


class Refusal(NamedTuple):
    run: str
    reason: str
    took_effect: bool
    """Whether the recorded tool carried the write out."""


class Failed(Exception):
    """The recorded tool gave an error."""


def refusals(governor, run):
    """Those of one run. The recording goes on as if a refused call had run."""
    session = governor.session(run["run"], context={"user": run["user"]})
    for call in run["calls"]:
        failed = call["result"].startswith("Error")

        def tool(result=call["result"], failed=failed, /, **_):
            if failed:
                raise Failed(result)
            return result

        try:
            governor.call(call["tool"], tool, call["args"], session=session.id)
        except Failed:
            pass
        except ToolDenied as denied:
            if denied.decision.step != "deny":  # Not one of the airline's rules.
                raise
            yield Refusal(run["run"], denied.decision.reason, not failed)


def main(runs):
    governor = Governor.from_file(POLICY, state="memory")
    governor._engine.clock = NOW.timestamp
    for succeeded, name in ((False, "failed"), (True, "successful")):
        group = [run for run in runs if run["succeeded"] is succeeded]
        refused = [refusal for run in group for refusal in refusals(governor, run)]
        print(
            f"{name} runs: {len({each.run for each in refused})} of {len(group)} have a refused write,",
            f"{len({each.run for each in refused if each.took_effect})} of them one that took effect",
        )
        for reason in sorted({each.reason for each in refused}):
            ids = dict.fromkeys(each.run for each in refused if each.reason == reason)
            print(f"{len(ids):4}  {reason}\n      {' '.join(ids)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=argparse.FileType())
    main([json.loads(line) for line in parser.parse_args().runs])
