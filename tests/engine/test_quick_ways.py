"""Each quick way to an answer gives what the plain way does."""

import random
import re

import pytest

from tipstaff import Governor
from tipstaff._base.session_state import Passage
from tipstaff._spin.likeness import may_vary
from tipstaff._state.memory import MemoryStore


def test_arguments_may_vary_where_they_hold_a_time_a_long_number_or_a_label():
    plain, chance = re.compile(r":\d\d|-\d\d-\d\d[t_-]|\d{8}|pid"), random.Random(0)
    pieces = ["1", "23", "4567", "٣", "-", "-12", ":", "T", "_", " ", "PI", "d"]
    for _ in range(3000):
        args = {"a": "".join(chance.choices(pieces, k=7))}
        assert may_vary(args) == bool(plain.search(repr(args).lower())), args


@pytest.mark.parametrize(
    "path", ["/dev/sdz9", "/Boot/vmlinuz-0", "/var/spool/cron/root", "/usr/lib/x/libc.so.6"]
)
def test_a_vital_file_that_no_safety_gate_guards_is_not_cleared_as_plain(path):
    governor = Governor.from_dict({"tier": "autonomous"})
    assert governor.check("write_file", {"file_path": path, "content": ""}).source.startswith("floor:")
    assert governor.check("read_file", {"file_path": path})


def test_a_transaction_inside_a_block_of_the_memory_store_leaves_its_lock_held():
    store = MemoryStore()
    with store.transaction("bot", "outer"):
        with store.transaction("bot", "inner") as inner:
            inner.add_passages([Passage("user", "", "word " * 2000)])
        assert store._lock._lock._is_owned()
    assert not store._lock._lock._is_owned()
    assert len(store.holders("inner", [("user", "word")], False)) == 1
