"""One version of the policy, with the providers, gates and org that it calls for."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from tipstaff._audit.sinks import Sinks
from tipstaff._base.printable import printable
from tipstaff._classification.gate import Classifier
from tipstaff._errors import announce
from tipstaff._floor.safety_gates import SafetyGates
from tipstaff._org.source import OrgSource
from tipstaff._policy.checks.errors import check_examples, check_specifiers
from tipstaff._policy.policy import Policy
from tipstaff._policy.providers import Providers
from tipstaff._reading.profile import Profile
from tipstaff._state.store import STATE_FOLDER


class Setup:
    def __init__(
        self, policy: Policy, providers: Sequence[object], org: OrgSource | None, own_files: Sequence[str]
    ) -> None:
        settings, document, root = policy.settings, policy.document, policy.root
        self.policy, self.org = policy, org
        self.providers = Providers(policy, providers)
        self.sinks = Sinks(self.providers.sinks)
        own = [*own_files, os.path.join(root, STATE_FOLDER), *policy.skill_files, *(org.files if org else ())]
        with document.blame("safety_gates"):
            self.gates = SafetyGates(
                settings.safety_gates, root, partial(document.place, "safety_gates"), own
            )
        with document.blame("classification"):
            place = partial(document.place, "classification")
            self.classifier = Classifier(settings.classification, root, place, self.providers.detectors)
        self.mask_rule = lru_cache(maxsize=1024)(self.classifier.mask_text)
        """For the short texts of rules and reasons, which recur."""
        self.announced: set[str] = set()
        check_specifiers(policy, self.profile_of)
        check_examples(policy, self.profile_of)

    def warn(self, source: str, text: str) -> None:
        """Of a fault in the policy, once for each version of it."""
        if (problem := f"{source}: {text}") not in self.announced:
            self.announced.add(problem)
            announce(printable(self.mask_rule(problem)))

    def profile_of(
        self,
        tool: str,
        args: Mapping[str, Any],
        added: Sequence[Profile] = (),
        aliases: tuple[str, ...] = (),
        unnamed: bool = True,
    ) -> Profile:
        for table, is_named in self.providers.profiles:
            if is_named or unnamed:
                added = (*added, *table.matching(tool, *aliases))
        return self.policy.profiles.of(tool, args, added, aliases)
