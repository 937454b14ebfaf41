"""The smallest framework that pauses a call and replays it."""


class Suspend(Exception):
    pass


class Replay:
    """One pass of a call, given the answers so far."""

    key = "call-1"

    def __init__(self, answers, unique):
        self.answers, self.unique = list(answers), unique

    def ask(self, request):
        if not self.answers:
            raise Suspend
        return self.answers.pop(0)
