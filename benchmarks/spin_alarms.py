"""Replays recorded runs through the spin guard, and counts those in which it refuses a call.

Each line of the file is a run: `succeeded`, and `calls` with `tool`, `args` and `result_hash`.
"""

import argparse
import json
from collections import Counter

from tipstaff import Governor, ToolDenied


def alarms(governor, run):
    for call in run["calls"]:
        try:
            governor.call(
                call["tool"], lambda call=call, /, **_: call["result_hash"], call["args"], session=run["run"]
            )
        except ToolDenied as denied:
            if denied.decision.gate != "spin":
                raise
            return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=argparse.FileType())
    governor = Governor.from_dict({"tier": "autonomous"})
    counts = Counter(
        (run["succeeded"], alarms(governor, run)) for run in map(json.loads, parser.parse_args().runs)
    )
    for succeeded, name in ((True, "successful"), (False, "failed")):
        stopped, spared = counts[succeeded, True], counts[succeeded, False]
        print(f"{name} runs: {stopped} of {stopped + spared} stopped")
