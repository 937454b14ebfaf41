"""What the gate has concluded about one call, and what it will do to that call's result."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from tipstaff._base.limits import UNSCANNED_REPEATS
from tipstaff._base.session_state import SessionState
from tipstaff._classification import stream
from tipstaff._classification.blobs import ResultRedaction
from tipstaff._classification.detector import Uninspectable
from tipstaff._classification.errors import blank_error
from tipstaff._classification.labelling import UNLABELLED, Labelling
from tipstaff._classification.redaction import Redacted, Withheld, blank, label_notice, withheld
from tipstaff._classification.scanner import Scanner
from tipstaff._classification.stream import Report
from tipstaff._errors import LimitError
from tipstaff._finding import Finding
from tipstaff._reading.sizes import TOO_LARGE, Sizes


class ResultPolicy(NamedTuple):
    scanner: Scanner | None
    """None where results are not scanned."""
    blocked: frozenset[str]
    enforces: bool


def _is_vast(value: object) -> bool:
    """Whether shared parts make it too large for the other gates to read, whatever this gate's mode."""
    try:
        Sizes(UNSCANNED_REPEATS).of(value)
    except LimitError as error:
        return str(error) == TOO_LARGE
    return False


def _withheld_error(error: BaseException, why: object) -> Withheld:
    return Withheld(f"The tool raised {type(error).__name__}, and Tipstaff withheld the message: {why}.")


class Assessment:
    def __init__(
        self,
        policy: ResultPolicy,
        findings: Sequence[Finding] = (),
        labelling: Labelling = UNLABELLED,
        *,
        args_are_clean: bool = True,
        echoes: Sequence[str] = (),
        is_exempt: bool = False,
    ) -> None:
        self._policy, self._labelling = policy, labelling
        self.findings = findings if policy.enforces else ()
        self.noted = () if policy.enforces else findings
        """In audit mode, what would have been `findings`."""
        self.args_are_clean, self.hidden_by = args_are_clean, labelling.hides_result
        self.echoes = echoes
        """Secrets in the arguments that only their names gave away. An error may quote one bare."""
        self.is_exempt = is_exempt
        """The result comes from exempt files alone, and is not scanned. An error still is."""

    def remember(self, state: SessionState) -> SessionState:
        return state if self._labelling is UNLABELLED else self._labelling.remember(state)

    def redact(self, result: Any, report: Report | None = None) -> Redacted:
        """Raises `Withheld`. A generator comes back as a generator that redacts and reports as it goes."""
        scanner, _, enforces = self._policy
        if (scanner is None or self.is_exempt or not enforces) and _is_vast(result):
            raise withheld(TOO_LARGE)
        if label := self.hidden_by:
            if not enforces:
                return Redacted(result, (), (f"label:{label}",))
            value = (
                self._wrap(report, result) if stream.is_stream(result) else blank(result, label_notice(label))
            )
            return Redacted(value, (f"label:{label}",), (f"label:{label}",))
        if scanner is None or self.is_exempt or scanner.clean_size(result) is not None:
            return Redacted(result)
        redaction = ResultRedaction(scanner, wrap_stream=partial(self._wrap, report))
        try:
            value = redaction.walk(result)
        except (Uninspectable, LimitError) as problem:
            failure = withheld(problem)
        else:
            found = tuple(sorted(redaction.found))
            if not enforces:
                return Redacted(result, (), found)
            self.check_blocked(redaction.found)
            return Redacted(value, found, found)
        if enforces:
            raise failure
        return Redacted(result, (), tuple(sorted(redaction.found)))

    def redact_error(self, error: BaseException) -> Redacted:
        """Raise the value outside the `except` block, or Python makes the original its context."""
        scanner, _, enforces = self._policy
        if (scanner is None or not enforces) and _is_vast(error):
            return Redacted(_withheld_error(error, TOO_LARGE))
        if label := self.hidden_by:
            kinds = (f"label:{label}",)
            hidden = blank_error(error, label_notice(label))
            return Redacted(hidden, kinds, kinds) if enforces else Redacted(error, (), kinds)
        if scanner is None:
            return Redacted(error)
        redaction = ResultRedaction(scanner, echoes=self.echoes if "secret" in scanner.kinds else ())
        try:
            value = redaction.walk(error)
        except (Uninspectable, LimitError) as problem:
            value = _withheld_error(error, problem)
        found = tuple(sorted(redaction.found))
        return Redacted(value, found, found) if enforces else Redacted(error, (), found)

    def stream(self, report: Report | None = None) -> stream.StreamRedactor:
        label = self.hidden_by
        notice = label_notice(label) if label else None
        scanner = None if self.is_exempt else self._policy.scanner
        return stream.StreamRedactor(
            self, scanner, enforces=self._policy.enforces, notice=notice, report=report
        )

    def check_blocked(self, kinds: set[str]) -> None:
        if blocked := sorted(kinds & self._policy.blocked):
            raise withheld(f"it holds data of the kind {', '.join(blocked)}", tuple(sorted(kinds)))

    def _wrap(self, report: Report | None, source: Any) -> object:
        return stream.wrap(source, self.stream(report))
