"""For `check`: the inputs on which the solver suspects two small programs on integers of differing."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice

from tensorlab.checking.arrays import static_shape
from tensorlab.checking.observation import Arguments, Subject
from tensorlab.checking.proofs.refinement import Refinement
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.work import limited
from tensorlab.ir import RunError, Type, UnsupportedError

_WORK, _EFFORT = 20_000, 1_000_000
"""Together, some tenths of a second at most."""


def suspects(first: Subject, second: Subject, types: Sequence[Type]) -> list[Arguments]:
    with suppress(UnsupportedError, RunError), limited(_WORK):
        refinement = Refinement(first, second, types, [*map(static_shape, types)], Solver(True, effort=_EFFORT))
        return [*islice(chain.from_iterable(map(refinement.counterexamples, refinement.questions())), 1)]
    return []
