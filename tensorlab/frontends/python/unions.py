"""Numbers whose type depends on the path. Each is held in a kind that is wide enough for all of its cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.frontends.python.code import Code
from tensorlab.frontends.python.primitives import Primitives, convert
from tensorlab.frontends.python.values import Case, Kind, Number, Object, cases_of, kind_of, limit_of, promoted
from tensorlab.ir import Value

TAG = Kind(np.dtype(np.int32))
EXACT_IN_FLOATS = 2**53
"""A float of 64 bits holds every integer up to this."""


def holding(values: Sequence[Object], is_carried: bool = False) -> Kind:
    """The kind of what may be any one of these numbers. `is_carried` tells that a loop carries it."""
    every = [case for x in values for case in cases_of(x)]
    kind = promoted(every)
    groups: dict[int, list[Case]] = {}
    is_met = any(case.kind.tag == kind.tag for case in every)
    for case in every:
        tag = kind.tag if is_met and _gives_way(case, kind, is_carried) else case.kind.tag
        groups.setdefault(tag, []).append(case)
    cases = tuple(_merged(groups[tag], is_carried) for tag in sorted(groups))
    if len(cases) == 1:  # An integer constant is kept in mind: a later iteration may show that it need not be wide.
        return replace(cases[0].kind, cases=cases) if type(cases[0].constant) is int else cases[0].kind
    dtypes = [case.kind.dtype for case in cases if not _holds(kind.dtype, case)]
    return Kind(np.result_type(kind.dtype, *dtypes), kind.weak, cases=cases)


def _merged(cases: Sequence[Case], is_carried: bool) -> Case:
    constants = {repr(case.constant): case.constant for case in cases}
    kind = promoted([Case(case.kind) for case in cases] if is_carried else cases)
    return Case(kind, cases[0].constant if len(constants) == 1 else None)


def _holds(dtype: np.dtype[Any], case: Case) -> bool:
    if case.constant is None:
        return dtype == np.uint64 or np.can_cast(case.kind.dtype, dtype)  # A negative integer then fails an assertion.
    if dtype.kind in "iu":
        return bool(np.iinfo(dtype).min <= case.constant <= np.iinfo(dtype).max)
    if case.kind.dtype.kind == "i" and abs(case.constant) > EXACT_IN_FLOATS:
        return False
    with np.errstate(all="ignore"):
        return bool(dtype.type(case.constant).item() == case.constant or np.isnan(case.constant))


def _gives_way(case: Case, kind: Kind, is_carried: bool) -> bool:
    """Whether the case is taken to be of this kind. That can only round it, and keeps a sum a plain reduction."""
    if kind.dtype.kind == "c" and is_carried:  # A root or a logarithm would tell a real number that is not known.
        return (case.kind.dtype.kind == "c" or case.constant is not None) and _is_near(kind, case.constant)
    if kind.weak or kind.dtype not in (np.int64, np.float32, np.float64) or not (is_carried or case.kind.is_ieee):
        return False
    if case.constant is None:
        return case.kind.dtype.kind == "f" or case.kind.dtype == kind.dtype
    if isinstance(case.constant, float):
        return _holds(kind.dtype, case) or _is_near(kind, case.constant)
    return type(case.constant) is int and _holds(kind.dtype, case)


def _is_near(kind: Kind, constant: Object) -> bool:
    """Whether it is within the range of this kind of float."""
    limits = np.finfo(kind.dtype)
    return not constant or float(limits.tiny) <= abs(constant) <= float(limits.max)


def may_wrap(kind: Kind) -> bool:
    """Whether one of its cases is a narrow integer. The others differ from a wider dtype only in how they round."""
    return any(case.kind.dtype.kind != "f" and case.kind.dtype.itemsize < 8 for case in kind.cases)


def hold(code: Code, x: Object, kind: Kind, unless: Value | None = None) -> Number:
    """The number in a kind that `holding` gave, with its tag. `unless` tells when the number is not wanted."""
    held = convert(code, x, kind)
    is_rounded = kind.dtype.kind in "fc" and kind_of(x).dtype.kind in "iu" and limit_of(x) >= EXACT_IN_FLOATS
    if is_rounded and any(case.kind.tag == kind_of(x).tag for case in kind.cases):
        p = Primitives(code, kind.real, ())
        is_exact = p.compare("lt", p("abs", p.value(held)), EXACT_IN_FLOATS)
        message = "an integer is too large for a variable that is a float on another path"
        p.require(p.logic("or", is_exact, unless) if unless else is_exact, message)
    return replace(held, tag=_tag(code, x)) if code.has_tags and len(kind.cases) > 1 else held


def _tag(code: Code, x: Object) -> Value | None:
    cases = cases_of(x)
    return x.tag if len(cases) > 1 else convert(code, cases[0].kind.tag, TAG).value


def is_case(code: Code, tag: Value, case: Case, kind: Kind) -> Value:
    """Whether a number of this kind is in this case. A tag that is none of the cases is of one that gave way."""
    p = Primitives(code, TAG, ())
    if case.kind.tag != promoted(kind.cases).tag:
        return p.compare("eq", tag, case.kind.tag)
    holds = p.logic.value(True)
    for other in kind.cases:
        holds = holds if other == case else p.logic("and", holds, p.compare("ne", tag, other.kind.tag))
    return holds


def either(code: Code, condition: Value, a: Object, b: Object) -> Number:
    """`a if condition else b`, without a branch."""
    kind = holding([a, b])
    p = Primitives(code, kind, ())
    first, second = hold(code, a, kind, p.logic("xor", condition, True)), hold(code, b, kind, condition)
    tag = first.tag and second.tag and p("select", condition, first.tag, second.tag)
    return Number(p("select", condition, first.value, second.value), kind, tag=tag)
