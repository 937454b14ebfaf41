"""The hash chain. Each record's hash covers the hash before it, its number and its text.

A log is one or more chains, so that writers need not wait for each other. A chain starts from its own name.
"""

import re
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from tipstaff._errors import TipstaffError

_DIGEST_PREFIX = "v1:"
_LINK = r"([0-9a-f]+)-([0-9]{1,18})-([0-9a-f]{64})"


class Link(NamedTuple):
    """A place in a chain, with the hash that vouches for everything up to it."""

    chain: str
    seq: int
    hash: str

    def then(self, body: str) -> "Link":
        seq = self.seq + 1
        return Link(self.chain, seq, sha256(f"{self.hash}\n{seq}\n{body}".encode()).hexdigest())


def head_digest(heads: Iterable[Link]) -> str:
    return _DIGEST_PREFIX + ",".join(f"{chain}-{seq}-{hash}" for chain, seq, hash in sorted(heads))


def read_head_digest(digest: str) -> list[Link]:
    if not re.fullmatch(f"{_DIGEST_PREFIX}{_LINK}(,{_LINK})*", digest.strip()):
        raise TipstaffError(
            f"{digest[:40]!r} is not a head digest; give all that `tipstaff audit head` printed"
        )
    return [Link(chain, int(seq), hash) for chain, seq, hash in re.findall(_LINK, digest)]
