"""Why a rule of functions did not fire. The search runs again, and then for any ranks and dtypes."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from itertools import islice

from tensorlab.frontends.function_rules.algebra import spelled
from tensorlab.frontends.function_rules.cuts import Cut, landmarks_in
from tensorlab.frontends.function_rules.graph import is_array
from tensorlab.frontends.function_rules.matching import Candidate, Function, Matcher, described
from tensorlab.frontends.function_rules.search import Search
from tensorlab.ir import FloatType, Module, Op, TensorType, Type, counted
from tensorlab.rewrite import Miss

_NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]\d+)?")
_MAX_CANDIDATES, _MAX_TEXT = 2000, 300
_OTHER_NUMBERS, _OTHER_TYPES, _WHOLE = 2.0, 3.0, 4.0
"""Nearer than any other formula, whose likeness is at most 1."""


def misses_of(rule: str, function: Function, pattern: Cut, module: Module) -> list[Miss]:
    nearest: dict[Op, Miss] = {}
    for matcher in Matcher(function, pattern), Matcher(function, pattern, _roughly):
        search = Search(matcher, module)
        for op, candidate in islice(_candidates(search, module), _MAX_CANDIDATES):
            miss = Miss(rule, op, *_reason(candidate, search))
            nearest[op] = max(nearest.get(op, miss), miss, key=lambda each: each.nearness)
        if any(miss.nearness >= _OTHER_NUMBERS for miss in nearest.values()):
            break
    if best := max((miss.nearness for miss in nearest.values()), default=0):
        return [miss for miss in nearest.values() if miss.nearness >= 0.95 * best]
    ops = " and ".join(counted(count, kind) for kind, count in landmarks_in(pattern).items()) or "arithmetic"
    arrays = counted(len(pattern.arguments), "array")
    return [Miss(rule, None, f"no part of the program has just the ops of {function.name}: {ops}, on {arrays}.", -1)]


def _candidates(search: Search, module: Module) -> Iterator[tuple[Op, Candidate]]:
    return ((op, candidate) for op in module.walk() for candidate in search.candidates(op))


def _roughly(type: Type) -> Hashable:
    """Ranks above 1 are alike, and so are floats."""
    if not (isinstance(type, TensorType) and is_array(type)):
        return None
    return min(type.rank, 2), isinstance(type.element, FloatType) or type.element


def _reason(candidate: Candidate, search: Search) -> tuple[str, float]:
    name, parameters = search.matcher.function.name, search.matcher.example.arguments
    types = described([node.type for node in candidate.arguments])
    if candidate.is_match:
        if composite := search.obstacle(candidate):
            return f"this computes {name}, but in the middle of the composite {composite['name']!r}.", _WHOLE
        like = described([node.type for node in parameters])
        return f"this computes {name} of {types}, but like= gives other ranks or dtypes: {like}.", _OTHER_TYPES
    pairs = [*zip(candidate.arguments, parameters, strict=True)][::-1]
    names = {candidate.cut.arguments.index(node): str(each.value and each.value.name) for node, each in pairs}
    found, wanted = (spelled(form, names) for form in (candidate.found, candidate.wanted[0]))
    share = len(candidate.cut.arguments) / len(parameters)
    if found == wanted:
        return f"this is like {name}, for {types}, but along other axes or with other constant arrays.", 1.5 * share
    if _NUMBER.sub("", found) == _NUMBER.sub("", wanted):
        numbers = zip(_NUMBER.findall(found), _NUMBER.findall(wanted), strict=False)
        changes = ", ".join(dict.fromkeys(f"{a} where {name} has {b}" for a, b in numbers if a != b))
        return f"this is like {name}, but has {changes[:_MAX_TEXT] or 'other factors'}.", _OTHER_NUMBERS * share
    found, wanted = (text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…" for text in (found, wanted))
    return f"this computes {found}, but {name} is {wanted}.", SequenceMatcher(None, found, wanted).ratio() * share
