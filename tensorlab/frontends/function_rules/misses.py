"""Why a rule of functions did not fire. The search runs again, and then for other ranks and dtypes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from tensorlab.frontends.function_rules.algebra import spelled
from tensorlab.frontends.function_rules.cuts import Cut, cut_around, landmarks_in
from tensorlab.frontends.function_rules.graph import Graph
from tensorlab.frontends.function_rules.matching import Candidate, Function, Matcher, described
from tensorlab.frontends.function_rules.search import Search
from tensorlab.ir import Module, Op, TensorType, counted
from tensorlab.rewrite import Miss

_NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]\d+)?")
_MAX_CANDIDATES, _MAX_SORTS, _MAX_TEXT = 300, 6, 300
_ALIKE = 0.6
"""With other ranks too, a formula that has less in common says nothing about the miss."""
_OTHER_AXES, _OTHER_NUMBERS, _OTHER_TYPES, _WHOLE = 1.5, 2.0, 3.0, 4.0
"""Nearer than any other formula, whose likeness is below 1."""


def misses_of(rule: str, function: Function, pattern: Cut, module: Module) -> list[Miss]:
    nearest: dict[Op, Miss] = {}
    for matcher in _matchers(function, pattern, module):
        search = Search(matcher, module)
        found = ((op, candidate) for op in module.walk() for candidate in search.candidates(op))
        for op, candidate in islice(found, _MAX_CANDIDATES):
            miss = Miss(rule, op, *_reason(candidate, search))
            if matcher.result == pattern.root.sort or miss.nearness >= _ALIKE:
                nearest[op] = max(nearest.get(op, miss), miss, key=lambda each: each.nearness)
        if any(miss.nearness >= _OTHER_AXES for miss in nearest.values()):
            break
    best = max((miss.nearness for miss in nearest.values()), default=0)
    misses = [miss for miss in nearest.values() if miss.nearness >= 0.95 * best]
    return misses or [_absence(rule, function.name, pattern, module)]


def _matchers(function: Function, pattern: Cut, module: Module) -> Iterator[Matcher]:
    """The rule's own, then those for the commonest other ranks and dtypes in the program."""
    yield Matcher(function, pattern)
    types = [value.type for op in module.walk() if op.operands for value in op.results]
    sorts = Counter((type.rank, type.element) for type in types if isinstance(type, TensorType))
    del sorts[pattern.root.sort]
    yield from (Matcher(function, pattern, sort) for sort, _ in sorts.most_common(_MAX_SORTS))


def _absence(rule: str, name: str, pattern: Cut, module: Module) -> Miss:
    """The commonest cause is an array that the function does not take, such as a mask."""
    graph, count, landmarks = Graph(module), len(pattern.arguments), landmarks_in(pattern)
    cuts = [(cut, op) for op in module.walk() for root in graph.add(op) if (cut := cut_around(root.core, landmarks))]
    if cuts and landmarks:
        cut, op = min(cuts, key=lambda each: len(each[0].cone))
        if Counter(node.sort for node in cut.arguments) - Counter(node.sort for node in pattern.arguments):
            read, taken = (described([node.type for node in each.arguments]) for each in (cut, pattern))
            return Miss(rule, op, f"this has ops like those of {name}, but reads {read}, where like= has {taken}.")
    ops = ", ".join(counted(number, kind) for kind, number in landmarks.items()) or "arithmetic"
    reason = f"no part of the program has just the ops of {name} ({ops}), on {counted(count, 'array')}."
    return Miss(rule, None, reason, -1)


def _reason(candidate: Candidate, search: Search) -> tuple[str, float]:
    name, parameters = search.matcher.function.name, search.matcher.example.arguments
    types = described([node.type for node in candidate.arguments])
    if candidate.is_match:
        if composite := search.composite_around(candidate):
            return f"this computes {name}, but in the middle of the composite {composite['name']!r}.", _WHOLE
        like = described([node.type for node in parameters])
        return f"this computes {name} of {types}, but like= gives other ranks or dtypes: {like}.", _OTHER_TYPES
    pairs = [*zip(candidate.arguments, parameters, strict=True)][::-1]
    names = {candidate.cut.arguments.index(node): str(each.value and each.value.name) for node, each in pairs}
    found, wanted = (spelled(form, names) for form in (candidate.found, candidate.wanted[0]))
    share = len(candidate.cut.arguments) / len(parameters)
    if found == wanted:
        return (
            f"this is like {name}, for {types}, but along other axes or with other constant arrays.",
            _OTHER_AXES * share,
        )
    if _NUMBER.sub("", found) == _NUMBER.sub("", wanted):
        numbers = zip(_NUMBER.findall(found), _NUMBER.findall(wanted), strict=False)
        changes = ", ".join(dict.fromkeys(f"{a} where {name} has {b}" for a, b in numbers if a != b))
        return f"this is like {name}, but has {changes[:_MAX_TEXT] or 'other factors'}.", _OTHER_NUMBERS * share
    found, wanted = (text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…" for text in (found, wanted))
    reason, likeness = f"this computes {found}, but {name} is {wanted}.", SequenceMatcher(None, found, wanted).ratio()
    if name == "gelu" and "erf" in found and "tanh" in wanted:
        return f"{reason} For the exact GELU, write partial(jax.nn.gelu, approximate=False).", _ALIKE + likeness
    return reason, likeness * share
