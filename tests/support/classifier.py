"""The classification gate on its own."""

from tipstaff._base.session_state import SessionState
from tipstaff._call import Call
from tipstaff._classification.gate import Classifier
from tipstaff._classification.settings import ClassificationSettings
from tipstaff._reading.profile import Profile
from tipstaff._reading.reading import Reading


def classifier(detectors=(), **settings):
    return Classifier(ClassificationSettings.model_validate(settings), "/", lambda *keys: "policy", detectors)


def assessment(args=None, detectors=(), **settings):
    call = Call("tool", args or {}, "default", "default", {})
    reading = Reading(call.args, Profile(), root="/")
    return classifier(detectors, **settings).assess(call, reading, SessionState())
