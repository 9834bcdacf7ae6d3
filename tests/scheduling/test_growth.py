"""The analysis in `auto` is in proportion to the number of nests."""

from unittest.mock import patch

from support.python_programs import define

import tensorlab as tl
from tensorlab.loops.polyhedral import accesses


def accesses_listed(count):
    nests = [
        f"    for i in range(1, 99):\n        {'ab'[n % 2]}[i] = {'ba'[n % 2]}[i - 1] * {n + 2}\n" for n in range(count)
    ]
    schedule = tl.Schedule(tl.from_python(define(f"def kernel(a, b):\n{''.join(nests)}"), *["memref<99xf64>"] * 2))
    with patch.object(accesses, "Access", wraps=accesses.Access) as made:
        assert str(schedule.auto()).count(".vectorize(") >= count // 2
    return made.call_count


def test_a_step_lists_only_the_accesses_of_its_own_nest():
    assert 0 < accesses_listed(40) < 2.5 * accesses_listed(20)
