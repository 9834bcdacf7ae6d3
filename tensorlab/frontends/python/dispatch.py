"""Computing with a number whose type depends on the path, as Python does in each of its cases.

Mostly one computation is right for all the cases. Otherwise the program branches on the number's tag.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import product

import numpy as np

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives, convert
from tensorlab.frontends.python.unions import TAG, hold, holding, is_case
from tensorlab.frontends.python.values import (
    Case,
    Kind,
    Object,
    cases_of,
    describe,
    have_one_sign,
    is_array,
    kind_of,
    promoted,
)
from tensorlab.frontends.python.variables import HIDDEN, Variables
from tensorlab.ir import UnsupportedError


class UntaggedError(Exception):
    """The function must be read again, with tags."""


def has_cases(*operands: Object) -> bool:
    return any(kind_of(x).cases for x in operands)


def dispatch(
    code: Code, apply: Callable[..., Object], evaluate: Callable[..., Object], operands: Sequence[Object]
) -> Object:
    """`apply` builds an operation on operands without cases, and `evaluate` is the same operation in Python."""
    if not has_cases(*operands):
        return apply(*operands)
    combinations = list(product(*map(cases_of, operands)))
    constant = [each for each in combinations if all(case.constant is not None for case in each)]
    computed = [each for each in combinations if each not in constant]
    kinds = [promoted(each) for each in computed or constant]
    kind = promoted([Case(each) for each in kinds])
    answers = [_answer(evaluate, each, kind) for each in constant]
    if any(each.tag != kind.tag for each in kinds) or None in answers:
        return _branch(code, partial(dispatch, code, apply, evaluate), operands)
    result = apply(*(convert(code, x, kind) if has_cases(x) else x for x in operands))
    if not constant or (wide := holding([*answers, result] if computed else answers)) == result.kind:
        return result
    held = hold(code, result, wide) if result.kind.dtype != wide.dtype else replace(result, kind=wide)
    if len(wide.cases) < 2 or not all(x.tag for x in operands if len(cases_of(x)) > 1):
        return replace(held, tag=None)
    p = Primitives(code, TAG, ())
    tag = p.value(result.kind.tag)
    for each, answer in zip(constant, answers, strict=True):
        pairs = zip(operands, each, strict=True)
        tests = [is_case(code, x.tag, case, x.kind) for x, case in pairs if len(cases_of(x)) > 1]
        tag = p("select", reduce(partial(p.logic, "and"), tests), kind_of(answer).tag, tag)
    return replace(held, tag=tag)


def _answer(evaluate: Callable[..., Object], cases: Sequence[Case], kind: Kind) -> Object:
    """What the operation gives on these constants, if it gives the same number once they are of this kind."""
    constants = [case.constant for case in cases]
    try:
        with np.errstate(all="ignore"):
            answer = evaluate(*constants)
            ours = evaluate(*map(type(kind.example) if kind.weak else kind.dtype.type, constants))
    except (ArithmeticError, TypeError, ValueError):
        return None
    a, b = (each.item() if isinstance(each, np.generic) else each for each in (answer, ours))
    fits = isinstance(a, float | complex) or (isinstance(a, int) and -(2**63) <= a < 2**63)
    return answer if fits and a == b and have_one_sign(a, b) else None


def _branch(code: Code, apply: Callable[[Sequence[Object]], Object], operands: Sequence[Object]) -> Object:
    at, x = next((at, x) for at, x in enumerate(operands) if has_cases(x))
    if len(x.kind.cases) > 1 and not code.has_tags:
        raise UntaggedError
    if len(x.kind.cases) > 1 and (is_array(x) or not x.tag):
        shown = " or ".join(str(case.kind.dtype) for case in x.kind.cases)
        raise UnsupportedError(
            f"the dtype of {describe(x)} is {shown}, depending on the path, and the result would show which. "
            "Give the array one dtype on all paths."
        )

    def among(cases: Sequence[Case]) -> Object:
        if len(cases) > 1:
            holds = is_case(code, x.tag, cases[0], x.kind)
            first, rest = partial(among, cases[:1]), partial(among, cases[1:])
            return Variables(code).choose(f"{HIDDEN}value", holds, first, rest, {})
        kind, constant = cases[0]
        return apply([*operands[:at], convert(code, x if constant is None else constant, kind), *operands[at + 1 :]])

    return among(x.kind.cases)
