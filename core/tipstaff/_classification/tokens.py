"""Secrets that are known by their own form: vendors' tokens, JWTs and private keys."""

import re
from collections.abc import Iterator
from typing import Any

from tipstaff._classification.detector import Finder, Span, pattern_finder

# The start of a word, also after `\n` in quoted text, `%20` in a URL or a terminal's colour code.
WORD_START = r"(?:\b|\\[nrt]|%[0-9A-F]{2}|[\[;][0-9]*m)"

# Prefixes that nothing else has, so they count even in the middle of a word.
_UNMISTAKABLE = {
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "GitLab": r"gl(?:pat|ptt|rtr?|dt|cbt|oas|agent|soat|ffct|imt|ft|wt)-[\w-]{20,}(?:\.\w{2}\.\w{9})?",
    "GitLab runner registration": r"GR1348941[\w-]{20,}",
    "Bedrock, short-term": r"bedrock-api-key-[A-Za-z0-9+/]{28,}={0,2}",
    "Supabase": r"sb_secret_[\w-]{20,}",
    "Anthropic, OpenAI, OpenRouter": r"sk-(?:ant-[a-z]+[0-9]{2}|proj|svcacct|or-v1)-[\w-]{20,}",
    "Slack": r"(?:xox[abceoprs]|xwfp)-[0-9][A-Za-z0-9-]{10,}|xapp-[0-9]-[A-Za-z0-9-]{10,}",
    "Slack cookie": r"xoxd-(?:[\w%+/-]|\\/){30,}={0,2}",
    "Google OAuth": r"GOCSPX-[\w-]{20,}|ya29\.[\w.-]{20,}[\w-]",
    "PyPI": r"pypi-AgE[\w-]{30,}",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{20,}",
}
_AT_WORD_START = {
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Bedrock, long-term": r"ABSK[A-Za-z0-9+/]{60,}={0,2}",
    "Google API, Gemini": r"AIza[\w-]{30,}|AQ\.[\w-]{40,}",
    "Google refresh": r"1//0[\w-]{40,}",
    "Supabase account": r"sbp_(?:oauth_|v0_)?[a-f0-9]{40,}",
    "DigitalOcean": r"do[opr]_v1_[a-f0-9]{32,}",
    "Databricks": r"dapi[a-f0-9]{32}\b",
    "Vault": r"hv[sb]\.[A-Za-z0-9][\w-]{23,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/]{24,}",
    "Square": r"sq0(?:atp|csp)-[\w-]{22,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}",
    "OpenAI and its imitators": r"sk-(?:(?:ant|admin|None|lf)-[\w-]{20,}|[A-Za-z0-9]{20,}[\w-]*)",
    "Hugging Face": r"hf_[A-Za-z0-9]{30,}",
    "Groq, xAI, Perplexity, Replicate": r"(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}",
    "LangSmith": r"lsv2_(?:pt|sk)_\w{32,}",
    "npm": r"npm_[A-Za-z0-9]{36,}",
    "Docker": r"dckr_pat_[\w-]{20,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "SendGrid": r"SG\.[\w-]{20,}\.[\w-]{20,}",
    "Slack webhook": r"hooks\.slack(?:-gov)?\.com/(?:services|triggers|workflows)/(?:\w+/){2,3}\w{20,}",
}
_TOKEN = f"({'|'.join(_UNMISTAKABLE.values())})|(?:{WORD_START}|_)({'|'.join(_AT_WORD_START.values())})"
_JWT = r"eyJ[\w-]{8,}\.ey[\w-]{4,}\.[\w-]*"
_STAND_IN = re.compile(rb"xx{7}|00{15}|y(?<=[-_]y)our[-_]|h(?<=[-_]h)ere\Z|placeholder")
# Some prefixes also begin the names of things, such as a pod or a folder, and `ABSK` turns up in long base64.
_LOOK_ALIKE = re.compile(
    rb"(?:gl(?:agent|soat|ffct|imt|ft|wt)|bedrock|sb_secret|xoxd|AQ)(?:[-_./](?:[a-z0-9]{1,14}+|[A-Z]{2,14}+))++"
    rb"|ABSK.{400,}"
)


def _token(match: Any) -> Span | None:
    start, end = match.span(match.lastindex)
    token = match.string[start:end]
    return None if _STAND_IN.search(token.lower()) or _LOOK_ALIKE.fullmatch(token) else (start, end)


KEY_BYTES = 32 * 1024
"""No private key's text is longer."""
_ARMOUR = r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_EDGE = re.compile(_ARMOUR.encode())
_KEY_MATERIAL = re.compile(rb"[A-Za-z0-9+/]{32}|\A(?:\s|\\[nr])*+[A-Za-z0-9+/]{12}")
# Lines of a key that was cut short, perhaps numbered, quoted or marked as in a diff.
_KEY_LINES = re.compile(
    rb"(?:(?:\\[nrt]|[^A-Za-z]|(?:Proc-Type|DEK-Info): [\w,-]{1,80}+){0,24}+[A-Za-z0-9+/=]{16,}+)++"
    rb"(?:(?:\s|\\[nr]){1,4}+[A-Za-z0-9+/=]++)?"
)


def _private_keys(data: bytes) -> Iterator[Span]:
    """From BEGIN to END, or as far as the key goes. Code that only mentions the two lines is left alone."""
    edges = _KEY_EDGE.finditer(data)
    edge = next(edges, None)
    while edge:
        following = next(edges, None)
        if edge[1] == b"BEGIN":
            if following and following[1] == b"END" and following.start() - edge.end() < KEY_BYTES:
                if _KEY_MATERIAL.search(data[edge.end() : following.start()]):
                    yield edge.start(), following.end()
            elif lines := _KEY_LINES.match(data, edge.end(), following.start() if following else len(data)):
                yield edge.start(), lines.end()
        edge = following


def unfinished_key(data: bytes) -> int | None:
    """Where a private key starts whose end may yet come."""
    edges = list(_KEY_EDGE.finditer(data, max(0, len(data) - KEY_BYTES)))
    return edges[-1].start() if edges and edges[-1][1] == b"BEGIN" else None


_FULL_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}+={0,2}")
_LAST_LINE = re.compile(rb"""(?:.{0,200}[:\t])?[\s"'>|-]*+([A-Za-z0-9+/]++={0,2})(?:\\[nr]|[\s"',])*+""")
_HEX = re.compile(rb"[0-9a-fA-F]+")
_TEXTS_BETWEEN_LINES = 32


class SplitKey:
    """Follows a private key through the texts of one value, such as a list of its lines."""

    patience = 0
    """For how many more texts a line of the key is expected."""
    _name: str | None = None
    """What its latest full line stood under."""

    def find(self, data: bytes, name: str) -> list[Span]:
        """The lines in this text of a key that began in an earlier one."""
        spans = []
        if self.patience:
            edge = _KEY_EDGE.search(data, 0, KEY_BYTES)
            spans = list(self._lines(data[: edge.start() if edge else KEY_BYTES], name))
            self.patience = 0 if edge else _TEXTS_BETWEEN_LINES if spans else self.patience - 1
        if data.find(b"PRIVATE KEY", -KEY_BYTES) >= 0 and (start := unfinished_key(data)) is not None:
            self.patience = _TEXTS_BETWEEN_LINES
            self._name = name if _FULL_LINE.search(data, start) else None
        return spans

    def _lines(self, data: bytes, name: str) -> Iterator[Span]:
        start = 0
        for line in data.splitlines(keepends=True):
            end = start + len(line)
            if full := [m.span() for m in _FULL_LINE.finditer(data, start, end) if not _HEX.fullmatch(m[0])]:
                self._name = name
                yield from full
            elif self._name is not None and (last := _LAST_LINE.fullmatch(data, start, end)):
                is_padded = last[1].endswith(b"=")
                if is_padded or (name == self._name and len(last[1]) % 4 == 0):
                    yield last.span(1)
            start = end


FINDERS = (
    pattern_finder("secret", _TOKEN, _token, looks_around=False),
    pattern_finder("secret", _JWT, lambda match: match.span()),
    Finder("secret", "PRIVATE KEY(?: BLOCK)?-----", _private_keys),
)
