"""Running a program on unknown arguments, and then putting numbers into the terms that it gives."""

import math
from collections import deque

import numpy as np

import tensorlab as tl
from tensorlab.checking.observation import Subject
from tensorlab.checking.proofs.execution.cases import Case
from tensorlab.checking.proofs.refinement import Refinement
from tensorlab.checking.proofs.solving.solver import Solver
from tensorlab.checking.proofs.symbolic import mapped
from tensorlab.checking.proofs.terms import TRUE, constant, rebuilt, translate

NOT_IN_NUMPY = {"erf": math.erf, "erfc": math.erfc, "fma": lambda a, b, c: a * b + c, "narrow": lambda x: x}


class CaseOf(Case):
    """The one that these arguments are in."""

    def __init__(self, args):
        super().__init__(None, [], deque())
        self.args, self.done = args, {}

    def value(self, term):
        return translate(term, self._computed, self.done)

    def _computed(self, term, *args):
        if term.op == "input":
            return constant(np.ravel(self.args[term.value[0]])[term.value[1]])
        if term.op in NOT_IN_NUMPY:
            return constant(NOT_IN_NUMPY[term.op](*(float(arg.value) for arg in args)), term.dtype)
        if args and object in (term.dtype, args[0].dtype):
            numbers = [np.array(int(arg.value), object) for arg in args]
            return constant(numbers[0] if term.op == "astype" else getattr(np, term.op)(*numbers), term.dtype)
        return rebuilt(term, *args)

    def _possible(self, term):
        return [self.value(term)]


def symbolic_outputs(module, args, is_strict=True):
    """As `Observation.outputs`, or `None` if the program fails."""
    subject, case = Subject(module, None), CaseOf(args)
    refinement = Refinement(subject, subject, subject.inputs, [*map(np.shape, args)], Solver(is_strict))
    _, outputs = refinement.run(subject, case)
    with np.errstate(all="ignore"):
        if outputs is None or any(case.value(fact) is not TRUE for fact in case.facts):
            return None
        return {name: mapped(case.value, output, dtype=output.dtype) for name, output in outputs.items()}


def assert_runs_as_on_reference(module, args, rtol=0, is_strict=True):
    expected, got = Subject(module, None).observe(tuple(args), 10**6), symbolic_outputs(module, args, is_strict)
    assert (got is None) == (expected.ending != "finished"), f"{expected.error}\n{module}\n{args}"
    for name, value in expected.outputs.items():
        if value.dtype.kind in "biu":
            np.testing.assert_array_equal(got[name], value, f"{module}\n{args}", strict=True)
        else:
            wide = [np.asarray(each, np.float64) for each in (got[name], value)]
            np.testing.assert_allclose(*wide, rtol, rtol, err_msg=f"{module}\n{args}")
            assert rtol or np.array_equal(*(np.signbit(each[each == 0]) for each in wide)), f"{module}\n{args}"


def function(parameters, body, result=""):
    """A module whose `@main` returns `%r`, if it has a result."""
    end = f"return %r : {result}" if result else "return"
    return tl.parse(f"func.func @main({parameters}) -> ({result}) {{\n{body}\n{end}\n}}")
