"""Copies a policy that is given in Python, within the limits of a policy file."""

import os
from collections.abc import Mapping
from enum import Enum
from typing import Any

from tipstaff._base.limits import POLICY_BYTES, VALUE_DEPTH
from tipstaff._errors import PolicyError


def plain_policy(data: Mapping[str, Any]) -> Any:
    size = 0

    def copy(value: Any, depth: int) -> Any:
        nonlocal size
        size += len(value) + 1 if isinstance(value, str) else 2
        if size > POLICY_BYTES:
            raise PolicyError(f"policy: larger than the limit of {POLICY_BYTES >> 20} MB")
        if depth > VALUE_DEPTH:
            raise PolicyError(f"policy: nested deeper than the limit of {VALUE_DEPTH} levels")
        if type(value) is str:
            return value
        if isinstance(value, Mapping):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [copy(item, depth + 1) for item in value]
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value.value if isinstance(value, Enum) else value

    return copy(data, 0)
