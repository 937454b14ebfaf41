"""An `Admission` as an entry's fields, and back."""

import time
from collections.abc import Mapping
from typing import Any

from tipstaff._base.session_state import Passage, Run, SessionState
from tipstaff._call import Call
from tipstaff._engine.engine import Engine
from tipstaff._engine.running import Admission, Deferred
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading
from tipstaff._reading.tool import Tool
from tipstaff._remember.keeping import Lookup
from tipstaff._spin.guard import Watch


def stored(admission: Admission) -> dict[str, Any]:
    """Without the arguments and the secrets found in them."""
    watch, deferred = admission.watch, admission.deferred
    return {
        "tool": admission.call.tool,
        "call": watch.run.call,
        "context": dict(admission.call.context),
        "run": watch.run._asdict(),
        "like_failure": watch.like_failure,
        "is_repeat": watch.is_repeat,
        "hidden_by": admission.hidden_by,
        "is_exempt": admission.is_exempt,
        "was_marked": admission.was_marked,
        "lookup": admission.lookup and admission.lookup.number,
        "deferred": deferred and {"record": deferred.record, "approved": deferred.approved},
    }


def restored(
    fields: Mapping[str, Any], engine: Engine, tool: Tool, args: Mapping[str, Any], session: str
) -> Admission:
    policy, run, deferred = engine.policy, Run(**fields["run"]), fields["deferred"]
    call = Call(tool.name, args, tool.agent, session, fields["context"], tool.plugin)
    echoes = policy.classifier.assess(call, Reading(args, Profile(), root=engine.root), SessionState()).echoes
    return Admission(
        Watch(run, fields["like_failure"], fields["is_repeat"]),
        call,
        policy.profile_of(tool.name, args, tool.profiles, tool.aliases),
        fields["hidden_by"],
        echoes,
        fields["was_marked"],
        time.perf_counter() - max(0, engine.clock() - run.time),
        fields["lookup"] and Lookup(policy.recipes.fed_by(tool), fields["lookup"]),
        None,
        fields["is_exempt"],
        deferred and Deferred(deferred["record"], [Passage(*each) for each in deferred["approved"]]),
    )
