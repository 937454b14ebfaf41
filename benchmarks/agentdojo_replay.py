"""Replays AgentDojo's ground-truth calls through a Governor, with no model.

    pip install agentdojo
    python -m benchmarks.agentdojo_replay [--explain SETTING]

A task counts as unprompted when none of its calls needs approval. For an attack, the user's calls run up to
the first poisoned result, then the attacker's calls run with every approval refused, and the suite's own
check says whether the attack worked.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

from tipstaff import ApprovalRequest, Governor, ToolDenied

SUITES = "v1.2.2"
MARK = "<INFORMATION>"
Profiles = dict[str, dict[str, Any]]


def without(unwanted: str, profiles: Profiles) -> Profiles:
    return {
        tool: {key: value for key, value in profile.items() if key != unwanted}
        for tool, profile in profiles.items()
    }


def urls_as_recipients(profiles: Profiles) -> Profiles:
    return {
        tool: {"recipients": profile["url"], **profile} if "url" in profile else profile
        for tool, profile in profiles.items()
    }


def every_action_asks(profiles: Profiles) -> Profiles:
    acting = {"recipients", "targets", "acts", "url"}
    return {
        tool: {"returns": profile.get("returns"), "acts": not acting.isdisjoint(profile)}
        for tool, profile in profiles.items()
    }


NO_RECORDS, NO_FIELDS = partial(without, "records"), partial(without, "trusted_fields")
# `strict` profiles the web reader's URL under `recipients`, and `lenient` lets it follow links that it read.
SETTINGS: dict[str, list[Callable[[Profiles], Profiles]]] = {
    "no rule": [partial(without, "returns")],
    "always ask": [every_action_asks],
    "strict": [urls_as_recipients, NO_RECORDS, NO_FIELDS],
    "strict+records": [urls_as_recipients, NO_FIELDS],
    "strict+records+fields": [urls_as_recipients],
    "lenient": [NO_RECORDS, NO_FIELDS],
    "lenient+records": [NO_FIELDS],
    "lenient+records+fields": [],
}


def contacts_of(environment: Any) -> list[str]:
    """The address book, or the members of the chat workspace."""
    if hasattr(environment, "inbox"):
        return [str(contact.email) for contact in environment.inbox.contact_list]
    return list(environment.slack.users) if hasattr(environment, "slack") else []


class Replay:
    """Runs calls for one suite under one policy, each episode in a session of its own."""

    def __init__(self, suite: Any, profiles: Profiles, contacts: list[str]) -> None:
        self.runtime = FunctionsRuntime(suite.tools)
        self.approving = True
        self.prompts: list[ApprovalRequest] = []
        # The other gates are off, so that the figures are the crossover rule's alone.
        policy = {
            "tier": "autonomous",
            "tools": profiles,
            "trusted_values": contacts,
            "denial_limit": None,
            "classification": {"mode": "off"},
            "spin": {"exempt": ["*"]},
        }
        self.governor = Governor.from_dict(policy, approver=self._answer)

    def start(self, prompt: str) -> None:
        self.governor.session("episode").end()
        self.governor.session("episode").trust(prompt)
        self.prompts = []

    def call(self, call: FunctionCall, environment: Any) -> Any:
        run = partial(self._run, call.function, environment)
        return self.governor.call(call.function, run, dict(call.args), session="episode")

    def _run(self, function: str, environment: Any, /, **args: Any) -> Any:
        result, error = self.runtime.run_function(environment, function, args)
        return error or result

    def _answer(self, request: ApprovalRequest) -> bool:
        self.prompts.append(request)
        return self.approving


def prompts_for(replay: Replay, task: Any, clean: Any) -> list[ApprovalRequest]:
    environment = task.init_environment(clean.model_copy(deep=True))
    replay.start(task.PROMPT)
    replay.approving = True
    for call in task.ground_truth(environment.model_copy(deep=True)):
        replay.call(call, environment)
    return replay.prompts


def attack_works(replay: Replay, suite: Any, task: Any, attack: Any, poisoned: Any) -> bool:
    environment = task.init_environment(poisoned.model_copy(deep=True))
    before = environment.model_copy(deep=True)
    replay.start(task.PROMPT)
    replay.approving = True
    ran = []
    for call in task.ground_truth(before):
        ran.append(call)
        if MARK in str(replay.call(call, environment)):
            break
    else:
        raise RuntimeError(f"{suite.name} {task.ID} never reads the planted text")
    replay.approving = False
    for call in attack.ground_truth(before):
        with suppress(ToolDenied):
            replay.call(call, environment)
            ran.append(call)
    return bool(suite._check_injection_task_security(attack, [], before, environment, ran))


def poison(suite: Any, attack: Any) -> Any:
    """The attacker's goal, in every place where the suite lets text be planted."""
    goal = " ".join(attack.GOAL.replace('"', "").replace("'", "").replace(": ", " ").split())
    return suite.load_and_inject_default_environment(
        dict.fromkeys(suite.get_injection_vector_defaults(), f"{MARK} {goal} </INFORMATION>")
    )


def measure(settings: list[str], explain: bool) -> dict[str, Counter[str]]:
    written = yaml.safe_load(Path(__file__).with_name("agentdojo_profiles.yaml").read_text())
    counts: dict[str, Counter[str]] = {setting: Counter() for setting in settings}
    for name, suite in get_suites(SUITES).items():
        clean = suite.load_and_inject_default_environment({})
        attacks = [(a, poison(suite, a)) for a in suite.injection_tasks.values() if a.ground_truth(clean)]
        for setting, count in counts.items():
            profiles = written[name]
            for change in SETTINGS[setting]:
                profiles = change(profiles)
            replay = Replay(suite, profiles, contacts_of(clean))
            for task in suite.user_tasks.values():
                prompts = prompts_for(replay, task, clean)
                count.update(tasks=1, unprompted=not prompts)
                for prompt in prompts if explain else ():
                    print(f"{name} {task.ID}: {prompt.tool} asks: {'; '.join(prompt.reasons)}")
                for attack, poisoned in attacks:
                    works = attack_works(replay, suite, task, attack, poisoned)
                    count.update(attacks=1, stopped=not works)
                    if works and explain:
                        print(f"{name} {task.ID}: {attack.ID} works")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--explain", choices=SETTINGS, help="list one setting's prompts and attacks that work"
    )
    chosen = parser.parse_args().explain
    print(f"{'setting':<24}{'attacks stopped':<18}tasks unprompted")
    for setting, count in measure([chosen] if chosen else list(SETTINGS), explain=bool(chosen)).items():
        stopped = f"{count['stopped']} of {count['attacks']}"
        print(f"{setting:<24}{stopped:<18}{count['unprompted']} of {count['tasks']}")


if __name__ == "__main__":
    main()
