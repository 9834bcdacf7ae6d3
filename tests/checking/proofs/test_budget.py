"""One call of `prove` has one budget, however many parts its proof has."""

from functools import partial

import pytest

import tensorlab as tl
from tensorlab.checking.proofs import work

FUNCTION = """
func.func @f{}(%x: i8, %y: i8) -> i8 {{
  %or = arith.ori %x, %y : i8
  %and = arith.andi %x, %y : i8
  %sum = arith.addi {} : i8
  return %sum : i8
}}"""


def functions(count):
    return [tl.parse("".join(FUNCTION.format(n, each) for n in range(count))) for each in ("%or, %and", "%x, %y")]


@pytest.mark.parametrize("resource", ["work", "effort"])
def test_the_functions_of_a_module_share_it(resource, monkeypatch):
    with work.on_one_budget():
        assert tl.prove(*functions(1))
        needed = getattr(work.Budget(), resource) - getattr(work.budget(), resource)
    monkeypatch.setattr(work, "Budget", partial(work.Budget, **{resource: 2 * needed}))
    assert [tl.prove(*functions(count)).status for count in (1, 6, 1)] == ["proved", "inconclusive", "proved"]


def test_the_solver_is_not_asked_once_its_time_is_up(monkeypatch):
    monkeypatch.setattr(work, "Budget", partial(work.Budget, seconds=0))
    assert "limit of work" in tl.prove(*functions(1)).reason
